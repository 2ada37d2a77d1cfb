/* Picks accesses by name, for --focus. */
#pragma once

#include <regex.h>

#include "profile/accesses.h"

/* All zeroes picks everything. */
struct access_focus {
	regex_t expression;
	bool is_set;
};

/* A POSIX extended expression, or NULL. A bad one is an error of usage. */
struct error *access_focus_init(struct access_focus *focus, const char *expression);
void access_focus_deinit(struct access_focus *focus);

/* Whether it is found in the name of the variable, the field, or a function of the stack. */
bool access_focus_picks(const struct access_focus *focus, const struct profile *profile,
			const struct access *access, uint32_t stack);

/* std::atomic and its kin are inlined from the compiler's headers; the user wrote their caller. */
bool is_system_source(const char *path);

/* Where in the source a stack's leaf is. Each string is "" when unknown. */
struct source_place {
	const char *function;
	const char *file;
	const char *binary;
	uint32_t line;
};

struct source_place source_place_of(const struct profile *profile, uint32_t stack);
