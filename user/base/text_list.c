#include "base/text_list.h"

void text_list_deinit(text_list *list)
{
	vector_for_each(text, list)
		free(*text);
	vector_deinit(list);
}

void text_list_add(text_list *list, const char *format, ...)
{
	vector_push(list, FORMAT_ARGUMENTS(format));
}
