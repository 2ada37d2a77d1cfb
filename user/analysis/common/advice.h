/* What an analysis concludes. All zeroes is an empty list. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct advice_item {
	const char *id;
	char *text; /* the evidence, the threshold and the remedy */
	char *next; /* a shell command, or NULL */
};

struct skipped_rule {
	const char *id;
	const char *reason; /* completes "not evaluated, as ..." */
};

struct advice {
	VECTOR(struct advice_item) items;
	VECTOR(struct skipped_rule) skipped;
};

#define AUTO_ADVICE CLEANUP(advice_deinit) struct advice

void advice_deinit(struct advice *advice);

/* Takes `next`. */
void advice_add(struct advice *advice, const char *id, char *next, const char *format, ...)
	PRINTF_LIKE(4);
void advice_skip(struct advice *advice, const char *id, const char *reason);

/* The next step that shows who calls a function. The caller frees it. */
char *advice_callers_command(const char *report_command, const char *function);
