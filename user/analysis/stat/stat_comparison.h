/* Two commands, each run several times: do they really differ? */
#pragma once

#include "analysis/common/advice.h"
#include "analysis/stat/stat_counts.h"

struct stat_comparison_row {
	const char *name;
	const char *unit; /* or NULL */
	const struct series *first, *second;
	double ratio;	/* first over second; NaN if that is 0 */
	double p_value; /* before allowing for the number of rows */
	bool is_significant;
};

struct stat_comparison {
	VECTOR(struct stat_comparison_row) rows; /* the first is elapsed time */
	double cycles_per_branch_miss; /* NaN unless extra misses can explain extra cycles */
	struct advice advice;
};

/*
 * Both sides have the same events, and must outlive the result. Elapsed time is the main question,
 * so it is tested alone; the tests of the other rows allow for their number. If `why_incomparable`
 * is set, nothing is compared; it completes "not evaluated, as ...".
 */
void stat_comparison_init(struct stat_comparison *comparison, const struct stat_counts *first,
			  const struct stat_counts *second, const char *why_incomparable);
void stat_comparison_deinit(struct stat_comparison *comparison);
