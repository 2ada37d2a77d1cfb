/* Which functions of a profile a symbol that the user typed can mean. */
#pragma once

#include "profile/model/profile.h"

/* How well a function matches a symbol. Only those with the best kind of match are taken. */
enum match {
	MATCH_NONE,
	MATCH_PART, /* only good for a suggestion */
	MATCH_UNQUALIFIED,
	MATCH_WITHOUT_PARAMETERS, /* or, for a runtime's function, without its file */
	MATCH_WHOLE,
};

/* For a function of a runtime. */
enum match function_match_in_runtime(const struct profile *profile, uint32_t function,
				     const char *symbol);

/* By function: whether it is among the best matches. The caller frees them. */
bool *function_match_all(const struct profile *profile, const char *symbol, enum match *best);
