/*
 * Subtracts the profile of a program that polls while idle from its profile under load. It goes
 * stack by stack, with stacks told apart by their functions, so that the remainder is a profile
 * whose callers still add up.
 */
#pragma once

#include "analysis/diff/comparison.h"

/*
 * Unlike the rest of analysis/, this changes its input: `busy` is left with only the cost above the
 * idle profile's over the same length of time, and gains a note that says so. On an error it is
 * unchanged.
 *
 * The result has the idle profile before and the remainder after, and only the rows with some cost
 * remaining. A row is VERDICT_MORE if it, or a function that it calls in the remainder, has more
 * cost beyond noise.
 */
struct error *subtraction_apply(const struct profile *idle, struct profile *busy,
				struct comparison_options options, struct comparison **result);
