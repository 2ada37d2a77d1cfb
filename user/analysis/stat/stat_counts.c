#include "analysis/stat/stat_counts.h"

#include <math.h>
#include <string.h>

#include "analysis/common/thresholds.h"

const char *const count_status_names[] = { "counted", "scaled", "not counted", "not supported" };

const struct ratio_kind ratio_kinds[RATIO_COUNT] = {
	[RATIO_CPUS_USED] = { "cpus_used", "CPUs used", "task-clock", NULL, false },
	[RATIO_GHZ] = { "ghz", "GHz", "cycles", NULL, false },
	[RATIO_IPC] = { "ipc", "a cycle (IPC)", "instructions", "cycles", false },
	[RATIO_BRANCH_MISSES] = { "branch_miss_rate", "of branches", "branch-misses", "branches",
				  true },
	[RATIO_CACHE_MISSES] = { "cache_miss_rate", "of cache references", "cache-misses",
				 "cache-references", true },
	[RATIO_L1_MISSES] = { "l1_miss_rate", "of L1 loads", "L1-dcache-load-misses",
			      "L1-dcache-loads", true },
	[RATIO_LLC_MISSES] = { "llc_miss_rate", "of LLC loads", "LLC-load-misses", "LLC-loads",
			       true },
	[RATIO_L1_CODE_MISSES] = { "l1i_miss_rate", "of L1 code loads", "L1-icache-load-misses",
				   "L1-icache-loads", true },
	[RATIO_DATA_TLB_MISSES] = { "dtlb_miss_rate", "of dTLB loads", "dTLB-load-misses",
				    "dTLB-loads", true },
	[RATIO_CODE_TLB_MISSES] = { "itlb_miss_rate", "of iTLB loads", "iTLB-load-misses",
				    "iTLB-loads", true },
	[RATIO_KERNEL_SHARE] = { "kernel_share", "of CPU time", NULL, NULL, true },
};

struct observation observation_scale(double count, uint64_t enabled_ns, uint64_t running_ns)
{
	struct observation observation = { count, (double)MAX(enabled_ns, running_ns),
					   (double)running_ns };

	if (running_ns < enabled_ns)
		observation.value =
			running_ns ? count * (double)enabled_ns / (double)running_ns : NAN;
	return observation;
}

void count_observe(struct count *count, struct observation observation)
{
	series_add(&count->value, observation.value);
	count->enabled_ns += observation.enabled_ns;
	count->running_ns += observation.running_ns;
}

double count_coverage(const struct count *count)
{
	return count->enabled_ns ? count->running_ns / count->enabled_ns : NAN;
}

enum count_status count_status(const struct count *count)
{
	if (!count->value.count)
		return count->is_unsupported ? COUNT_NOT_SUPPORTED : COUNT_NOT_COUNTED;
	return count_coverage(count) < UNSCALED_COVERAGE ? COUNT_SCALED : COUNT_COUNTED;
}

void stat_counts_deinit(struct stat_counts *counts)
{
	vector_for_each(count, &counts->counts)
		free(count->canonical_name);
	vector_deinit(&counts->counts);
	text_list_deinit(&counts->notes);
}

static bool is_zero(const struct count *count)
{
	return count->value.count && count->value.mean == 0;
}

/* A running task may stay in the kernel or out of it, but a command is sure to do both. */
static bool must_be_nonzero(const struct stat_counts *counts, const struct count *count)
{
	return (!strcmp(count->canonical_name, "cycles") ||
		!strcmp(count->canonical_name, "instructions")) &&
	       count->running_ns > 0 && !count->pmu &&
	       (count->levels == LEVEL_BOTH || (count->levels && counts->is_command));
}

void stat_counts_discard_dead_counters(struct stat_counts *counts)
{
	bool is_dead = false;

	vector_for_each(count, &counts->counts)
		is_dead |= is_zero(count) && must_be_nonzero(counts, count);
	vector_for_each(count, &counts->counts) {
		if (!is_dead || !is_zero(count) || !count->is_hardware)
			continue;
		count->value = (struct series){};
		count->is_unsupported = true;
		count->missing_reason = "the counters stayed at 0 while the program ran";
	}
}

static bool has_value_of(const struct count *count, const char *canonical_name, const char *pmu)
{
	return count->value.count && !strcmp(count->canonical_name, canonical_name) &&
	       !strcmp(count->pmu ?: "", pmu ?: "");
}

const struct count *stat_counts_find(const struct stat_counts *counts, const char *canonical_name,
				     const char *pmu)
{
	vector_for_each(count, &counts->counts) {
		if (has_value_of(count, canonical_name, pmu))
			return count;
	}
	return NULL;
}

static double accounted_seconds(const struct stat_counts *counts)
{
	return series_mean(&counts->user_s) + series_mean(&counts->system_s);
}

double stat_counts_cpu_seconds(const struct stat_counts *counts)
{
	const struct count *clock = stat_counts_find(counts, "task-clock", NULL) ?:
					    stat_counts_find(counts, "cpu-clock", NULL);

	return clock && !counts->includes_idle ? clock->value.mean / 1000 :
						 accounted_seconds(counts);
}

static double quotient(double numerator, double denominator)
{
	return denominator > 0 ? numerator / denominator : NAN;
}

static double cpus_used(const struct stat_counts *counts)
{
	return quotient(stat_counts_cpu_seconds(counts), series_mean(&counts->elapsed_s));
}

static double kernel_share(const struct stat_counts *counts)
{
	double accounted = accounted_seconds(counts);

	if (accounted * (double)counts->user_s.count < LEAST_JUDGED_SECONDS ||
	    accounted < LEAST_ACCOUNTED_SHARE * stat_counts_cpu_seconds(counts))
		return NAN;
	return series_mean(&counts->system_s) / accounted;
}

static double gigahertz(const struct stat_counts *counts, const struct count *cycles)
{
	double share_of_time[] = { NAN, 1 - kernel_share(counts), kernel_share(counts), 1 };
	/* One kind of core has had only part of the CPU time. */
	double seconds = !cycles->pmu ? stat_counts_cpu_seconds(counts) :
			 counts->includes_idle ?
					NAN :
					cycles->enabled_ns / 1e9 / (double)cycles->value.count;

	return quotient(cycles->value.mean / 1e9, seconds * share_of_time[cycles->levels]);
}

double stat_counts_count_ratio(const struct stat_counts *counts, const struct count *count,
			       enum ratio ratio)
{
	const struct ratio_kind *kind = &ratio_kinds[ratio];

	if (!kind->numerator || !has_value_of(count, kind->numerator, count->pmu))
		return NAN;
	if (ratio == RATIO_CPUS_USED)
		return cpus_used(counts);
	if (ratio == RATIO_GHZ)
		return gigahertz(counts, count);
	vector_for_each(other, &counts->counts) {
		if (has_value_of(other, kind->denominator, count->pmu) &&
		    other->levels == count->levels)
			return quotient(count->value.mean, other->value.mean);
	}
	return NAN;
}

double stat_counts_ratio(const struct stat_counts *counts, enum ratio ratio)
{
	if (ratio == RATIO_KERNEL_SHARE)
		return kernel_share(counts);
	if (ratio == RATIO_CPUS_USED)
		return cpus_used(counts);
	vector_for_each(count, &counts->counts) {
		double value = count->is_part ? NAN : stat_counts_count_ratio(counts, count, ratio);

		if (!isnan(value))
			return value;
	}
	return NAN;
}
