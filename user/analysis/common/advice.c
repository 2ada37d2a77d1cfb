#include "analysis/common/advice.h"

#include "base/text.h"

void advice_deinit(struct advice *advice)
{
	vector_for_each(item, &advice->items) {
		free(item->text);
		free(item->next);
	}
	vector_deinit(&advice->items);
	vector_deinit(&advice->skipped);
}

void advice_add(struct advice *advice, const char *id, char *next, const char *format, ...)
{
	vector_push(&advice->items, (struct advice_item){ id, FORMAT_ARGUMENTS(format), next });
}

void advice_skip(struct advice *advice, const char *id, const char *reason)
{
	vector_push(&advice->skipped, (struct skipped_rule){ id, reason });
}

char *advice_callers_command(const char *report_command, const char *function)
{
	AUTO_FREE char *name = text_quote_for_shell(function);

	return xasprintf("%s --callers %s", report_command, name);
}
