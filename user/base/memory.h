/*
 * Allocation that cannot fail, and scope-bound cleanup. Running out of memory ends the program,
 * so a size that comes from untrusted bytes must be checked against a limit first.
 */
#pragma once

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define ALLOCATES __attribute__((returns_nonnull, warn_unused_result))

/* libiberty exports the usual names of these, with other contracts. */
#define xcalloc memory_calloc
#define xstrdup memory_strdup
#define xasprintf memory_asprintf
#define xvasprintf memory_vasprintf

void *xcalloc(size_t count, size_t size) ALLOCATES;
void *xreallocarray(void *old, size_t count, size_t size) ALLOCATES;
char *xstrdup(const char *text) ALLOCATES;
char *xasprintf(const char *format, ...) __attribute__((format(printf, 1, 2))) ALLOCATES;
char *xvasprintf(const char *format, va_list arguments) ALLOCATES;

/* In a function whose last named parameter is `format`: the text of it and the `...` after it. */
#define FORMAT_ARGUMENTS(format)                              \
	({                                                    \
		va_list arguments_;                           \
		va_start(arguments_, format);                 \
		char *text_ = xvasprintf(format, arguments_); \
		va_end(arguments_);                           \
		text_;                                        \
	})

static inline void cleanup_free(void *pointer)
{
	free(*(void **)pointer);
}

static inline void cleanup_close(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void cleanup_fclose(FILE **file)
{
	if (*file)
		fclose(*file);
}

#define CLEANUP(function) __attribute__((cleanup(function)))
#define AUTO_FREE CLEANUP(cleanup_free)
#define AUTO_CLOSE CLEANUP(cleanup_close)
#define AUTO_FCLOSE CLEANUP(cleanup_fclose)

/* After DEFINE_AUTO(x), `AUTO(x) name` is a `struct x *` that x_destroy() gets at scope exit. */
#define DEFINE_AUTO(type)                                       \
	static inline void type##_cleanup(struct type **object) \
	{                                                       \
		type##_destroy(*object);                        \
	}
#define AUTO(type) CLEANUP(type##_cleanup) __attribute__((unused)) struct type *

/* Moves a pointer out of a scope-bound variable. */
#define TAKE(pointer)                           \
	({                                      \
		__auto_type taken_ = (pointer); \
		(pointer) = NULL;               \
		taken_;                         \
	})

static inline int take_fd(int *fd)
{
	int taken = *fd;

	*fd = -1;
	return taken;
}

/* -1, 0 or 1, for qsort(). */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))
