#include "render/common/advice_output.h"

#include "base/text.h"

/* Neighbours that have one reason share a sentence. */
static void print_skipped(const struct terminal *terminal, const struct advice *advice)
{
	AUTO_FREE char *ids = xstrdup("");

	vector_for_each(rule, &advice->skipped) {
		text_append(&ids, "%s%s", *ids ? ", " : "", rule->id);
		if (rule != vector_last(&advice->skipped) && !strcmp(rule->reason, rule[1].reason))
			continue;
		terminal_paragraph(terminal, TINT_DIM, "Not evaluated, as %s: %s.", rule->reason,
				   ids);
		*ids = '\0';
	}
}

void advice_print(const struct terminal *terminal, const struct advice *advice)
{
	print_skipped(terminal, advice);
	vector_for_each(item, &advice->items) {
		fputc('\n', terminal->stream);
		terminal_paragraph(terminal, TINT_BOLD, "%s", item->id);
		terminal_paragraph(terminal, TINT_PLAIN, "  %s", item->text);
		if (item->next)
			terminal_command(terminal, "  Next: ", item->next);
	}
}

void advice_add_to_json(json_t *object, const char *key, const struct advice *advice)
{
	json_auto_t *items = json_array();
	json_t *skipped = json_array();

	vector_for_each(item, &advice->items)
		json_array_append_new(items, json_pack("{ss so so}", "id", item->id, "text",
						       json_text(item->text), "next",
						       json_text(item->next)));
	vector_for_each(rule, &advice->skipped)
		json_array_append_new(skipped,
				      json_pack("{ss ss}", "id", rule->id, "reason", rule->reason));
	if (key)
		json_object_set(object, key, items);
	json_object_set_new(object, "not_evaluated", skipped);
}
