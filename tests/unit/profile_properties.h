/* What must hold of any profile. The property tests and the fuzz targets assert these. */
#pragma once

#include "analysis/report/report.h"

/* Gives each location without a function a nameless one, and opens no file. */
void name_bare_locations(struct profile *profile);

/* What reading gives after saving as pprof. */
struct profile *saved_and_read(const struct profile *profile);
void assert_same_profile(const struct profile *left, const struct profile *right);

/* Every sample has the same count, weight and counters in both, in whatever order. */
void assert_same_samples(const struct profile *left, const struct profile *right);

/* A report with a tree. Any number picks some keys and a style. */
struct report *report_in_any_way(const struct profile *profile, unsigned int way);

/* Those of the rows do, and so do those of the tree. */
void assert_self_shares_sum_to_one(const struct report *report);
/* For each row and node. Nor is it above the total, or outside its own interval. */
void assert_inclusive_is_at_least_self(const struct report *report);

/* Equal but for the rounding of sums. */
void assert_close(double left, double right);
