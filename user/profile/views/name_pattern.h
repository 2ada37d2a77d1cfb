/* A POSIX extended expression that is searched for in names, as --focus and --ignore give. */
#pragma once

#include <regex.h>

#include "profile/model/profile.h"

/* All zeroes is none. */
struct name_pattern {
	bool is_set;
	regex_t expression;
	char *text; /* a name that is pasted whole matches itself, even with special characters */
};

#define AUTO_NAME_PATTERN CLEANUP(name_pattern_deinit) struct name_pattern

/* `text` may be NULL. A bad one is an error of usage. */
struct error *name_pattern_init(struct name_pattern *pattern, const char *text);
void name_pattern_deinit(struct name_pattern *pattern);

/* These two need a pattern that is set. */
bool name_pattern_matches(const struct name_pattern *pattern, const char *name);
/* In any function of the stack. `memo` is NULL, or a byte for each function, zeroes at first. */
bool name_pattern_matches_stack(const struct name_pattern *pattern, const struct profile *profile,
				uint32_t stack, uint8_t *memo);
