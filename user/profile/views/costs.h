/*
 * Self and inclusive cost by row. A sample counts once for a row, however often it recurses, and
 * is the self cost of exactly one row.
 */
#pragma once

#include "profile/views/cost_rows.h"
#include "profile/views/weighted_counts.h"

struct cost {
	struct amount self;
	struct amount inclusive;
};

struct costs {
	VECTOR(struct cost) by_row;
	struct amount total;
	/* Kish's effective sample size, which allows for unequal weights. Intervals use it. */
	double effective_samples;
	struct count_scale scale;
};

/* Adds the profile's rows to `rows`. */
struct costs costs_compute(struct cost_rows *rows, const struct profile *profile);
void costs_deinit(struct costs *costs);

/* For a caller that has summed the profile itself. */
double costs_effective_samples(const struct profile *profile, struct amount total);

/* The effective samples for the share of `amount`: fewer if a few heavy ones make up a side. */
double costs_samples_behind(const struct costs *costs, struct amount amount);

/* The rows that have a cost, by falling self and then inclusive cost. The caller frees them. */
uint32_t *costs_rank(const struct costs *costs, const struct cost_rows *rows, size_t *count);

/* Zeroes for a row that another profile added. */
static inline struct cost costs_of_row(const struct costs *costs, uint32_t row)
{
	return row < costs->by_row.count ? costs->by_row.items[row] : (struct cost){};
}

static inline double costs_share(const struct costs *costs, struct amount amount)
{
	return costs->total.weight > 0 ? MIN(1, amount.weight / costs->total.weight) : 0;
}

/* The rounding error that a share may have. */
#define SHARE_ROUNDING 1e-12

/* So that 7 samples of 100 reach a limit of 7%. */
static inline bool share_reaches(double share, double limit)
{
	return share >= limit - SHARE_ROUNDING;
}
