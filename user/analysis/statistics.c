#include "analysis/statistics.h"

#include <math.h>

#include "analysis/thresholds.h"

#define Z_SQUARED (CONFIDENCE_Z * CONFIDENCE_Z)

struct interval share_interval(double share, double samples)
{
	if (samples <= 0)
		return (struct interval){ 0, 1 };

	double centre = share * samples + Z_SQUARED / 2;
	double reach = CONFIDENCE_Z * sqrt(samples * share * fmax(0, 1 - share) + Z_SQUARED / 4);
	double scale = samples + Z_SQUARED;

	/* Rounding must not put the share outside its own interval. */
	return (struct interval){ fmax(0, fmin(share, (centre - reach) / scale)),
				  fmin(1, fmax(share, (centre + reach) / scale)) };
}

double share_samples_needed(double share, double relative_error)
{
	double usual = Z_SQUARED * (1 - share) / (share * relative_error * relative_error);

	/* That falls to 0 as the share nears 1, where Wilson's interval still needs this many. */
	return ceil(fmax(usual, Z_SQUARED * (1 - relative_error) / relative_error));
}

bool share_is_thin(double share, double samples)
{
	return share > 0 && samples < share_samples_needed(share, THIN_RELATIVE_ERROR);
}

/* One cell's part of the G statistic, with the count moved half a sample towards `expected`. */
static double deviance(double seen, double expected)
{
	double gap = fabs(seen - expected) - 0.5;

	if (gap <= 0 || expected <= 0)
		return 0;
	gap = copysign(gap, seen - expected);
	return 2 * ((expected + gap) * log1p(gap / expected) - gap);
}

/* The tail of chi-squared with one degree of freedom. */
static double p_value_of(double statistic)
{
	return erfc(sqrt(fmax(0, statistic) / 2));
}

static double share_deviance(double share, double samples, double pooled)
{
	return deviance(share * samples, pooled * samples) +
	       deviance((1 - share) * samples, (1 - pooled) * samples);
}

double shares_p_value(double share_a, double samples_a, double share_b, double samples_b)
{
	if (samples_a <= 0 || samples_b <= 0)
		return 1;

	double pooled = (share_a * samples_a + share_b * samples_b) / (samples_a + samples_b);

	return p_value_of(share_deviance(share_a, samples_a, pooled) +
			  share_deviance(share_b, samples_b, pooled));
}

double rates_p_value(double hits_a, double hits_b, double exposure_ratio)
{
	double expected_a = (hits_a + hits_b) / (1 + exposure_ratio);

	return p_value_of(deviance(hits_a, expected_a) +
			  deviance(hits_b, expected_a * exposure_ratio));
}

bool p_value_is_significant(double p_value, size_t tests)
{
	return p_value * (double)tests < FALSE_ALARM_RATE;
}
