/* Two commands, each run several times: do they really differ? */
#pragma once

#include "analysis/common/advice.h"
#include "analysis/stat/stat_counts.h"

struct contest_row {
	const char *name;
	const char *unit; /* or NULL */
	const struct series *first, *second;
	double ratio;	/* first over second; NaN if that is 0 */
	double p_value; /* before allowing for the number of rows */
	bool is_significant;
};

struct contest {
	VECTOR(struct contest_row) rows; /* the first is elapsed time */
	double cycles_per_branch_miss;	 /* NaN unless extra misses can explain extra cycles */
	struct advice advice;
};

/*
 * The tallies have the same counts, and must outlive the result. Elapsed time is the question
 * that was asked, so it is tested alone; the other rows allow for their number. With an `obstacle`,
 * which completes "not evaluated, as ...", nothing is compared.
 */
void contest_init(struct contest *contest, const struct tally *first, const struct tally *second,
		  const char *obstacle);
void contest_deinit(struct contest *contest);
