#include "profile/views/weighted_counts.h"

#include <math.h>

#include "base/clock.h"

/* Jitter, with the part of a period that a redraw hands on, stays within this factor. */
#define JITTER_REACH 4
#define ROUNDING_REACH (1 + 1e-9)

static bool weighs_about(const struct profile *profile, double mean, double reach)
{
	vector_for_each(sample, &profile->samples) {
		double expected = sample->count * mean;

		/* What has no count, such as a hit of a watchpoint, is no sample. */
		if (expected &&
		    (sample->weight > expected * reach || sample->weight < expected / reach))
			return false;
	}
	return true;
}

struct amount amount_of_profile(const struct profile *profile)
{
	struct amount total = {};

	vector_for_each(sample, &profile->samples)
		amount_add(&total, amount_of_sample(profile, sample));
	return total;
}

struct count_scale count_scale_of(const struct profile *profile)
{
	if (!profile->weight_unit || profile_fact(profile, PROFILE_FACT_COUNT_UNIT))
		return (struct count_scale){};
	if (profile_weighs_time(profile) && profile->frequency > 0 &&
	    weighs_about(profile, SECOND / profile->frequency, JITTER_REACH))
		return (struct count_scale){};

	struct amount total = amount_of_profile(profile);

	if (total.count < 1 || total.weight <= 0 ||
	    weighs_about(profile, total.weight / total.count, ROUNDING_REACH))
		return (struct count_scale){};
	return (struct count_scale){ .per_weight = total.count / total.weight,
				     .total = total.count };
}

/* The total itself may have a fraction. */
static double rounded(const struct count_scale *scale, double count)
{
	return count * (1 + 1e-12) >= scale->total ? scale->total :
						     fmin(round(count), scale->total);
}

double count_scale_apply(struct count_scale scale, struct amount amount)
{
	return scale.per_weight ? rounded(&scale, amount.weight * scale.per_weight) : amount.count;
}

double count_scale_deal(struct count_scale *scale, struct amount amount)
{
	double before = rounded(scale, scale->dealt);

	scale->dealt += amount.weight * scale->per_weight;

	double count = rounded(scale, scale->dealt) - before, tidy = round(count * 1e9) / 1e9;

	if (!scale->per_weight)
		return amount.count;
	/* The subtraction leaves noise in the last digits of a fraction. */
	return count != round(count) && fabs(tidy - count) < 1e-14 * scale->total ? tidy : count;
}
