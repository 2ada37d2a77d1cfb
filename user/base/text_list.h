/* A vector that owns its strings. All zeroes is an empty one. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

typedef VECTOR(char *) text_list;

#define AUTO_TEXT_LIST CLEANUP(text_list_deinit) text_list

void text_list_deinit(text_list *list);
void text_list_add(text_list *list, const char *format, ...) PRINTF_LIKE(2);
