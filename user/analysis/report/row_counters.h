/*
 * The self sums of `record --counters` by row, and the ratios between them. They are estimates: a
 * sample is charged all that was counted since the one before, wherever the thread was meanwhile.
 */
#pragma once

#include "analysis/stat/stat_counts.h"
#include "profile/views/cost_rows.h"

struct counter_ratio {
	enum ratio ratio;
	size_t numerator, denominator; /* indices into profile.counters */
};

/* All zeroes for a profile without counters. */
struct row_counters {
	size_t count; /* of counters */
	double *sums;
	double *totals;
	VECTOR(struct counter_ratio) ratios; /* those of stat's that the counters allow */
};

/* `rows` must have the profile's rows already, as after costs_compute(). */
struct row_counters row_counters_compute(struct cost_rows *rows, const struct profile *profile);
void row_counters_deinit(struct row_counters *counters);

/* One for each counter. */
static inline const double *row_counters_of(const struct row_counters *counters, uint32_t row)
{
	return counters->sums + row * counters->count;
}

/* NaN if the denominator counted nothing. */
double counter_ratio_of(struct counter_ratio ratio, const double *sums);

/* Whether the counter of that name counts nanoseconds. */
bool counter_is_clock(const char *name);
