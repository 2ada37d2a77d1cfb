/* One core against many: finds the functions whose part of the work grows with the cores. */
#pragma once

#include "analysis/diff/comparison.h"

/*
 * Rows go by falling self share on many cores, and have their ranks and `jumped`. `target` is what
 * the next step should watch, quoted for a shell, as in "-- ./server 8"; NULL if it is not known.
 */
struct error *scaling_compare(const struct profile *one_core, const struct profile *many_cores,
			      struct comparison_options options, const char *target,
			      struct comparison **result);
