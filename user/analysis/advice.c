#include "analysis/advice.h"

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
	va_list arguments;

	va_start(arguments, format);
	vector_push(&advice->items,
		    (struct advice_item){ id, xvasprintf(format, arguments), next });
	va_end(arguments);
}

void advice_skip(struct advice *advice, const char *id, const char *reason)
{
	vector_push(&advice->skipped, (struct skipped_rule){ id, reason });
}
