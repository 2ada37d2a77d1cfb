/*
 * Private to naming: decides which of several functions that were folded into one a frame was
 * running. A location is an address, which does not say; the record of the call in its caller does.
 * So this works on stacks, and gives each twin that ran a location of its own.
 */
#pragma once

#include "binary/symbols/code_names.h"
#include "profile/model/profile.h"

/* What is known of the calls at the locations of one profile. All zeroes is nothing. */
struct naming_twins {
	VECTOR(struct named_call) by_location;
	VECTOR(struct named_twin) twins;
	VECTOR(struct profile_line) lines;
	struct interner questions; /* a location, and the function that its caller called */
	VECTOR(struct named_twin *) answers;
};

void naming_twins_deinit(struct naming_twins *twins);

/* Takes note of the place that a location was named from. */
void naming_twins_add(struct naming_twins *twins, struct profile *profile, uint32_t location,
		      const struct code_names *names, const struct code_place *place);

/* Rewrites the stacks in which a caller says which twin it called. Sample indexes change. */
void naming_twins_resolve(struct naming_twins *twins, struct profile *profile);
