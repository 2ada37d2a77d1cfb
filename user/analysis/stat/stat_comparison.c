#include "analysis/stat/stat_comparison.h"

#include <math.h>

#include "analysis/common/thresholds.h"
#include "base/figures.h"

static void add_row(struct stat_comparison *comparison, const char *name, const char *unit,
		    const struct series *first, const struct series *second)
{
	if (comparison->rows.count && (!first->count || !second->count))
		return;
	vector_push(&comparison->rows, (struct stat_comparison_row){
					       name, unit, first, second,
					       second->mean > 0 ? first->mean / second->mean : NAN,
					       series_p_value(first, second), false });
}

/* The first's count less the second's, if they really differ. */
static double significant_difference(const struct stat_counts *first,
				     const struct stat_counts *second, const char *canonical_name)
{
	const struct count *a = stat_counts_find(first, canonical_name, NULL);
	const struct count *b = stat_counts_find(second, canonical_name, NULL);

	if (!a || !b || !p_value_is_significant(series_p_value(&a->value, &b->value), 1))
		return NAN;
	return a->value.mean - b->value.mean;
}

static double cycles_per_branch_miss(const struct stat_counts *first,
				     const struct stat_counts *second)
{
	const struct count *a = stat_counts_find(first, "instructions", NULL);
	const struct count *b = stat_counts_find(second, "instructions", NULL);
	double cost = significant_difference(first, second, "cycles") /
		      significant_difference(first, second, "branch-misses");
	bool is_same_work =
		a && b && fabs(a->value.mean / b->value.mean - 1) <= SAME_WORK_INSTRUCTIONS;
	double worse_rate = fmax(stat_counts_ratio(first, RATIO_BRANCH_MISSES),
				 stat_counts_ratio(second, RATIO_BRANCH_MISSES));

	return is_same_work && worse_rate > HIGH_MISS_RATE && cost > 0 ? cost : NAN;
}

static void advise(struct stat_comparison *comparison)
{
	const struct stat_comparison_row *time = comparison->rows.items;

	if (isnan(time->p_value))
		advice_skip(&comparison->advice, "differs", "each command needs two runs");
	else if (time->is_significant)
		advice_add(
			&comparison->advice, "differs", NULL,
			"The %s command is %.2fx as fast: %s against %s. That is significant (p = "
			"%.2g, under %g).",
			time->ratio > 1 ? "second" : "first", fmax(time->ratio, 1 / time->ratio),
			seconds_text(fmin(time->first->mean, time->second->mean)).text,
			seconds_text(fmax(time->first->mean, time->second->mean)).text,
			time->p_value, FALSE_ALARM_RATE);
	else
		advice_add(
			&comparison->advice, "no-difference", NULL,
			"%s against %s is within noise (p = %.2g, not under %g). More runs, with "
			"-r, would show a smaller difference.",
			seconds_text(time->first->mean).text, seconds_text(time->second->mean).text,
			time->p_value, FALSE_ALARM_RATE);
	if (!isnan(comparison->cycles_per_branch_miss))
		advice_add(
			&comparison->advice, "branch-cost", NULL,
			"Both run about as many instructions. If the extra branch misses explain "
			"the extra cycles, each costs about %.0f cycles.",
			comparison->cycles_per_branch_miss);
}

static void skip_comparison(struct stat_comparison *comparison, const char *why_incomparable)
{
	comparison->cycles_per_branch_miss = NAN;
	vector_for_each(row, &comparison->rows)
		row->ratio = row->p_value = NAN;
	advice_skip(&comparison->advice, "differs", why_incomparable);
}

void stat_comparison_init(struct stat_comparison *comparison, const struct stat_counts *first,
			  const struct stat_counts *second, const char *why_incomparable)
{
	*comparison = (struct stat_comparison){ .cycles_per_branch_miss =
							cycles_per_branch_miss(first, second) };
	add_row(comparison, "elapsed", "s", &first->elapsed_s, &second->elapsed_s);
	add_row(comparison, "user", "s", &first->user_s, &second->user_s);
	add_row(comparison, "system", "s", &first->system_s, &second->system_s);
	for (size_t i = 0; i < first->counts.count; i++) {
		const struct count *count = &first->counts.items[i];

		if (!count->is_part)
			add_row(comparison, count->name, count->unit, &count->value,
				&second->counts.items[i].value);
	}
	if (why_incomparable) {
		skip_comparison(comparison, why_incomparable);
		return;
	}
	vector_for_each(row, &comparison->rows)
		row->is_significant = p_value_is_significant(
			row->p_value,
			row == comparison->rows.items ? 1 : comparison->rows.count - 1);
	advise(comparison);
}

void stat_comparison_deinit(struct stat_comparison *comparison)
{
	vector_deinit(&comparison->rows);
	advice_deinit(&comparison->advice);
}
