#include "analysis/report/row_counters.h"

#include <math.h>
#include <string.h>

/* The parts of a name such as "cycles:u" or "cpu_core/cycles/u". */
struct event_name {
	const char *name;
	size_t pmu_length;
	const char *event;
	size_t event_length;
	enum count_levels levels;
};

static struct event_name parse_event_name(const char *name)
{
	const char *slash = strchr(name, '/'), *event = slash ? slash + 1 : name;
	size_t length = strcspn(event, slash ? "/" : ":");
	unsigned int levels = (strchr(event + length, 'u') ? LEVEL_USER : 0) |
			      (strchr(event + length, 'k') ? LEVEL_KERNEL : 0);

	return (struct event_name){ name, event - name, event, length, levels ?: LEVEL_BOTH };
}

static bool has_base_name(struct event_name event_name, const char *event)
{
	return strlen(event) == event_name.event_length &&
	       !strncasecmp(event_name.event, event, event_name.event_length);
}

static bool is_event(struct event_name event_name, const char *wanted)
{
	if (has_base_name(event_name, "cpu-cycles"))
		return !strcmp(wanted, "cycles");
	if (has_base_name(event_name, "branch-instructions"))
		return !strcmp(wanted, "branches");
	return has_base_name(event_name, wanted);
}

static bool have_same_scope(struct event_name a, struct event_name b)
{
	return a.levels == b.levels && a.pmu_length == b.pmu_length &&
	       !strncmp(a.name, b.name, a.pmu_length);
}

static void find_ratio(struct row_counters *counters, const struct profile *profile,
		       enum ratio ratio)
{
	const uint32_t *names = profile->counters.items;

	for (size_t i = 0; i < counters->count; i++) {
		struct event_name numerator = parse_event_name(profile_string(profile, names[i]));

		for (size_t n = 0;
		     is_event(numerator, ratio_kinds[ratio].numerator) && n < counters->count;
		     n++) {
			struct event_name denominator =
				parse_event_name(profile_string(profile, names[n]));

			if (is_event(denominator, ratio_kinds[ratio].denominator) &&
			    have_same_scope(numerator, denominator)) {
				vector_push(&counters->ratios,
					    (struct counter_ratio){ ratio, i, n });
				return;
			}
		}
	}
}

struct row_counters row_counters_compute(struct cost_rows *rows, const struct profile *profile)
{
	AUTO_ROW_WALK walk = row_walk_make(rows, profile);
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
	struct event_name event_name = parse_event_name(name);

	return is_event(event_name, "cpu-clock") || is_event(event_name, "task-clock");
}
