/*
 * The one error convention. A function that can fail returns `struct error *`, NULL on success.
 * The receiver owns the error and either passes it up or frees it. Only cli/ prints one.
 */
#pragma once

#include <stdbool.h>

#include "base/memory.h"

struct error {
	char *cause;
	char *remedy; /* NULL when there is nothing to suggest */
	bool usage;   /* the command line was wrong, rather than the run */
};

#define PRINTF_LIKE(n) __attribute__((format(printf, n, (n) + 1)))
#define MAKES_ERROR __attribute__((returns_nonnull, warn_unused_result))

/* Formats may use %m for the current errno. */
struct error *error_create(const char *format, ...) PRINTF_LIKE(1) MAKES_ERROR;
struct error *error_usage(const char *format, ...) PRINTF_LIKE(1) MAKES_ERROR;

/* Sets the remedy and returns the same error. */
struct error *error_advise(struct error *error, const char *format, ...) PRINTF_LIKE(2) MAKES_ERROR;

/* Puts "context: " before the cause and returns the same error. */
struct error *error_wrap(struct error *error, const char *format, ...) PRINTF_LIKE(2) MAKES_ERROR;

void error_destroy(struct error *error);
DEFINE_AUTO(error)

/* Returns from the calling function if `call` fails. */
#define TRY(call)                              \
	do {                                   \
		struct error *error_ = (call); \
		if (error_)                    \
			return error_;         \
	} while (0)
