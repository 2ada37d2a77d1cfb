/* Parameter lists, which tell C++ overloads apart and which demangle() drops. */
#pragma once

#include <stddef.h>

/*
 * A line for each symbol, as from demangle_with_parameters(); the caller frees the text. The
 * symbols may be hostile, so a short-lived process reads them. NULL if that did not finish.
 */
char *signatures_of(const char *const *symbols, size_t count);
