#include "render/report_parts.h"

#include <math.h>

#include "analysis/overview.h"
#include "base/figures.h"
#include "base/text.h"
#include "profile/reasons.h"

static void print_headline(const struct terminal *terminal, const char *label,
			   const struct profile *profile, const struct overview *overview)
{
	AUTO_FREE char *text = xasprintf("%s%s %s", label, count_text(overview->samples).text,
					 unit_for_count(overview->unit, overview->samples));

	if (profile->event)
		text_append(&text, " of %s", profile_string(profile, profile->event));
	if (profile->frequency > 0)
		text_append(&text, " at %.0f Hz", profile->frequency);
	if (!isnan(overview->seconds))
		text_append(&text, " in %s", seconds_text(overview->seconds).text);
	terminal_paragraph(terminal, TINT_BOLD, "%s", text);
}

static void print_losses(const struct terminal *terminal, const struct profile *profile,
			 const struct overview *overview)
{
	vector_for_each(loss, &profile->losses) {
		double count = (double)loss->count;

		terminal_paragraph(terminal, TINT_YELLOW, "  %s (%s) lost: %s.",
				   count_text(count).text,
				   share_text(overview->lost_share * count / overview->lost).text,
				   reason_meaning(profile_string(profile, loss->reason)));
	}
}

void overview_print(const struct terminal *terminal, const char *label,
		    const struct profile *profile)
{
	struct overview overview = overview_of(profile);

	print_headline(terminal, label, profile, &overview);
	print_losses(terminal, profile, &overview);
	if (overview.truncated > 0)
		terminal_paragraph(terminal, TINT_YELLOW,
				   "  %s of the stacks are truncated, so outer callers miss that "
				   "much inclusive cost.",
				   share_text(overview.truncated / overview.samples).text);
	if (overview.doubt)
		terminal_paragraph(terminal, TINT_YELLOW, "  %s", overview.doubt);
	vector_for_each(note, &profile->notes)
		terminal_paragraph(terminal, TINT_PLAIN, "  %s", profile_string(profile, *note));
}

json_t *overview_to_json(const struct profile *profile)
{
	struct overview overview = overview_of(profile);
	json_t *lost = json_object(), *notes = json_array();

	vector_for_each(loss, &profile->losses)
		json_object_set_new(lost, profile_string(profile, loss->reason),
				    json_figure((double)loss->count));
	if (overview.doubt)
		json_array_append_new(notes, json_text(overview.doubt));
	vector_for_each(note, &profile->notes)
		json_array_append_new(notes, json_text(profile_string(profile, *note)));
	return json_pack("{so so so so so so so so so}", "samples", json_figure(overview.samples),
			 "unit", json_text(overview.unit), "event",
			 json_text(profile->event ? profile_string(profile, profile->event) : NULL),
			 "frequency", json_figure(profile->frequency ?: NAN), "duration_s",
			 json_figure(overview.seconds), "truncated",
			 json_figure(overview.truncated), "filtered_out",
			 json_figure(overview.filtered_out), "lost", lost, "notes", notes);
}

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

void advice_add_to_json(json_t *object, const struct advice *advice)
{
	json_t *items = json_array(), *skipped = json_array();

	vector_for_each(item, &advice->items)
		json_array_append_new(items, json_pack("{ss so so}", "id", item->id, "text",
						       json_text(item->text), "next",
						       json_text(item->next)));
	vector_for_each(rule, &advice->skipped)
		json_array_append_new(skipped,
				      json_pack("{ss ss}", "id", rule->id, "reason", rule->reason));
	json_object_set_new(object, "advice", items);
	json_object_set_new(object, "not_evaluated", skipped);
}

void row_columns_add(struct table *table, const struct cost_rows *rows)
{
	static const char *const titles[] = {
		[ROW_SYMBOL] = "Function",     [ROW_BINARY] = "Binary", [ROW_SOURCE_LINE] = "Line",
		[ROW_ADDRESS] = "Address",     [ROW_COMM] = "Command",	[ROW_TID] = "Thread",
		[ROW_CONTAINER] = "Container",
	};

	for (size_t place = 0; place < rows->keys.count; place++)
		table_add_column(table, titles[rows->keys.items[place]], COLUMN_TEXT,
				 COLUMN_ESSENTIAL);
}

static const struct {
	const char *name;
	const char *tag;
	enum tint tint;
} kinds[] = {
	[FRAME_USER] = { "user", "", TINT_PLAIN },
	[FRAME_INLINED] = { "inlined", " [inlined]", TINT_CYAN },
	[FRAME_KERNEL] = { "kernel", " [kernel]", TINT_BLUE },
	[FRAME_JIT] = { "jit", " [jit]", TINT_GREEN },
	[FRAME_MARKER] = { NULL, "", TINT_PLAIN },
};

/* The place of the cell that says what kind of code a row is, or -1. A binary's name tells. */
static int tagged_place(const struct row_keys *keys)
{
	static const enum row_key choices[] = { ROW_SYMBOL, ROW_SOURCE_LINE, ROW_ADDRESS };
	int place = -1;

	for (size_t i = 0; place < 0 && i < ARRAY_SIZE(choices); i++)
		place = row_keys_find(keys, choices[i]);
	return place;
}

void row_cells_add(struct table *table, const struct cost_rows *rows, uint32_t row,
		   const char *prefix)
{
	for (size_t place = 0; place < rows->keys.count; place++) {
		enum frame_kind kind = (int)place == tagged_place(&rows->keys) ?
					       cost_row_kind(rows, row) :
					       FRAME_MARKER;
		const char *cell = cost_row_cell(rows, row, place), *tag = kinds[kind].tag;
		/* Nameless code is called "[jit]" or "[kernel]" already. */
		bool is_tagged = *tag && !strcmp(cell, tag + 1);

		table_add_cell(table, kinds[kind].tint, "%s%s%s",
			       place + 1 == rows->keys.count ? prefix : "", cell,
			       is_tagged ? "" : tag);
	}
}

json_t *row_to_json(const struct cost_rows *rows, uint32_t row)
{
	AUTO_FREE char *name = cost_row_name(rows, row);
	json_t *object = json_pack("{so ss?}", "name", json_text(name), "kind",
				   kinds[cost_row_kind(rows, row)].name);

	for (size_t place = 0; place < rows->keys.count; place++)
		json_object_set_new(object, row_key_names[rows->keys.items[place]],
				    json_text(cost_row_cell(rows, row, place)));
	return object;
}
