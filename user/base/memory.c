#include "base/memory.h"

#include <string.h>

static void *checked(void *allocation)
{
	if (!allocation) {
		fputs("bpfprof: out of memory\n", stderr);
		_exit(EXIT_FAILURE);
	}
	return allocation;
}

void *xcalloc(size_t count, size_t size)
{
	return checked(calloc(MAX(count, 1), MAX(size, 1)));
}

void *xreallocarray(void *old, size_t count, size_t size)
{
	return checked(reallocarray(old, MAX(count, 1), MAX(size, 1)));
}

char *xstrdup(const char *text)
{
	return checked(strdup(text));
}

char *xvasprintf(const char *format, va_list arguments)
{
	char *text;

	return checked(vasprintf(&text, format, arguments) < 0 ? NULL : text);
}

char *xasprintf(const char *format, ...)
{
	return FORMAT_ARGUMENTS(format);
}
