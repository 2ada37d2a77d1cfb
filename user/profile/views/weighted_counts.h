/*
 * Counts for output that has no place for weights. Where samples weigh differently, a count is its
 * share of the weight times the profile's samples, so the total stays and shares come out right.
 *
 * A clock at one rate keeps its plain counts. Jitter varies their weights, but by chance alone.
 */
#pragma once

#include "profile/model/heap.h"

/* Shares go by weight, so that a sample taken at a lower rate stands for more. */
struct amount {
	double count;
	double weight;	 /* the count again, in a profile without weights */
	double variance; /* of a count that is an estimate, as in a heap profile; else 0 */
};

static inline struct amount amount_of_sample(const struct profile *profile,
					     const struct profile_sample *sample)
{
	return (struct amount){ sample->count,
				profile->weight_unit ? sample->weight : sample->count,
				profile->values.count ? heap_sample_variance(profile, sample) : 0 };
}

static inline void amount_add(struct amount *sum, struct amount more)
{
	sum->count += more.count;
	sum->weight += more.weight;
	sum->variance += more.variance;
}

struct amount amount_of_profile(const struct profile *profile);

struct count_scale {
	double per_weight; /* 0 if plain counts are right */
	double total;
	double dealt; /* private */
};

struct count_scale count_scale_of(const struct profile *profile);

double count_scale_apply(struct count_scale scale, struct amount amount);

/* For the parts of a whole, in turn. Each carries its rounding to the next, so that they add up. */
double count_scale_deal(struct count_scale *scale, struct amount amount);
