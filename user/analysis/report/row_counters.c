#include "analysis/report/row_counters.h"

#include <math.h>
#include <string.h>

/* As in "cycles:u" or "cpu_core/cycles/u". */
struct spelling {
	const char *name;
	size_t pmu_length;
	const char *event;
	size_t event_length;
	enum count_levels levels;
};

static struct spelling spelling_of(const char *name)
{
	const char *slash = strchr(name, '/'), *event = slash ? slash + 1 : name;
	size_t length = strcspn(event, slash ? "/" : ":");
	unsigned int levels = (strchr(event + length, 'u') ? LEVEL_USER : 0) |
			      (strchr(event + length, 'k') ? LEVEL_KERNEL : 0);

	return (struct spelling){ name, event - name, event, length, levels ?: LEVEL_BOTH };
}

static bool is_spelled(struct spelling spelling, const char *event)
{
	return strlen(event) == spelling.event_length &&
	       !strncasecmp(spelling.event, event, spelling.event_length);
}

static bool means(struct spelling spelling, const char *meaning)
{
	if (is_spelled(spelling, "cpu-cycles"))
		return !strcmp(meaning, "cycles");
	if (is_spelled(spelling, "branch-instructions"))
		return !strcmp(meaning, "branches");
	return is_spelled(spelling, meaning);
}

static bool count_alike(struct spelling a, struct spelling b)
{
	return a.levels == b.levels && a.pmu_length == b.pmu_length &&
	       !strncmp(a.name, b.name, a.pmu_length);
}

static void find_ratio(struct row_counters *counters, const struct profile *profile,
		       enum ratio ratio)
{
	const uint32_t *names = profile->counters.items;

	for (size_t i = 0; i < counters->count; i++) {
		struct spelling above = spelling_of(profile_string(profile, names[i]));

		for (size_t n = 0;
		     means(above, ratio_kinds[ratio].numerator) && n < counters->count; n++) {
			struct spelling below = spelling_of(profile_string(profile, names[n]));

			if (means(below, ratio_kinds[ratio].denominator) &&
			    count_alike(above, below)) {
				vector_push(&counters->ratios,
					    (struct counter_ratio){ ratio, i, n });
				return;
			}
		}
	}
}

struct row_counters row_counters_compute(struct cost_rows *rows, const struct profile *profile)
{
	AUTO_ROW_WALK walk = { .rows = rows, .profile = profile };
	struct row_counters counters = { .count = profile->counters.count };

	if (!counters.count)
		return counters;
	counters.sums = xcalloc(cost_rows_count(rows) + 1, counters.count * sizeof(double));
	counters.totals = xcalloc(counters.count, sizeof(double));
	vector_for_each(sample, &profile->samples) {
		row_walk_sample(&walk, sample);
		for (size_t i = 0; i < counters.count; i++) {
			counters.sums[walk.self_row * counters.count + i] += sample->counters[i];
			counters.totals[i] += sample->counters[i];
		}
	}
	for (enum ratio ratio = 0; ratio < RATIO_COUNT; ratio++) {
		if (ratio_kinds[ratio].denominator)
			find_ratio(&counters, profile, ratio);
	}
	return counters;
}

void row_counters_deinit(struct row_counters *counters)
{
	free(counters->sums);
	free(counters->totals);
	vector_deinit(&counters->ratios);
}

double counter_ratio_of(struct counter_ratio ratio, const double *sums)
{
	return sums[ratio.denominator] > 0 ? sums[ratio.numerator] / sums[ratio.denominator] : NAN;
}

bool counter_is_clock(const char *name)
{
	struct spelling spelling = spelling_of(name);

	return means(spelling, "cpu-clock") || means(spelling, "task-clock");
}
