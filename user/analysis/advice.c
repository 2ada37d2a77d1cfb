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
	vector_push(&advice->items, (struct advice_item){ id, FORMAT_ARGUMENTS(format), next });
}

void advice_skip(struct advice *advice, const char *id, const char *reason)
{
	vector_push(&advice->skipped, (struct skipped_rule){ id, reason });
}
