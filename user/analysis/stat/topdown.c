#include "analysis/stat/topdown.h"

#include <math.h>
#include <string.h>

const struct topdown_kind topdown_kinds[TOPDOWN_PARTS] = {
	{ "retiring", "retiring", "do less work, or more of it in each instruction" },
	{ "heavy_operations", "heavy operations", NULL },
	{ "light_operations", "light operations", NULL },
	{ "bad_speculation", "bad speculation", "have fewer unpredictable branches" },
	{ "branch_mispredicts", "branch mispredicts", NULL },
	{ "machine_clears", "machine clears", NULL },
	{ "frontend_bound", "frontend bound", "make the hot code smaller" },
	{ "fetch_latency", "fetch latency", NULL },
	{ "fetch_bandwidth", "fetch bandwidth", NULL },
	{ "backend_bound", "backend bound", "lay the data out better" },
	{ "memory_bound", "memory bound", NULL },
	{ "core_bound", "core bound", NULL },
};

static double slots_of(const struct stat_counts *counts, const char *pmu, const char *name)
{
	AUTO_FREE char *canonical_name = xasprintf("topdown-%s", name);
	const struct count *count = stat_counts_find(counts, canonical_name, pmu);

	return count ? count->value.mean : NAN;
}

static double either(double first, double second)
{
	return isnan(first) ? second : first;
}

/* Counts that were scaled apart can make a difference fall below 0. NaN stays NaN. */
static double at_least_0(double value)
{
	return value < 0 ? 0 : value;
}

/* Newer Intel cores count each part. For the others, the rest follows from what they do count. */
static void find_slots(const struct stat_counts *counts, const char *pmu, double *slots)
{
#define SLOTS(name) slots_of(counts, pmu, name)
	double retired = either(SLOTS("retiring"), SLOTS("slots-retired"));
	double wasted = SLOTS("slots-issued") - retired + either(SLOTS("recovery-bubbles"), 0);
	double bad = either(SLOTS("bad-spec"), at_least_0(wasted));
	double frontend = either(SLOTS("fe-bound"), SLOTS("fetch-bubbles"));
	double backend = either(SLOTS("be-bound"),
				at_least_0(SLOTS("total-slots") - retired - bad - frontend));

	slots[TOPDOWN_RETIRING] = retired;
	slots[TOPDOWN_HEAVY_OPERATIONS] = SLOTS("heavy-ops");
	slots[TOPDOWN_BAD_SPECULATION] = bad;
	slots[TOPDOWN_MISPREDICTS] = SLOTS("br-mispredict");
	slots[TOPDOWN_FRONTEND] = frontend;
	slots[TOPDOWN_FETCH_LATENCY] = SLOTS("fetch-lat");
	slots[TOPDOWN_BACKEND] = backend;
	slots[TOPDOWN_MEMORY] = either(SLOTS("mem-bound"),
				       backend * SLOTS("load-cycles") / SLOTS("incomplete-cycles"));
#undef SLOTS
}

static bool break_down(const struct stat_counts *counts, struct topdown *topdown)
{
	double *shares = topdown->shares, total = 0;

	find_slots(counts, topdown->pmu, shares);
	for (int part = 0; part < TOPDOWN_PARTS; part += TOPDOWN_STRIDE) {
		total += shares[part];
		if (shares[part + 1] > shares[part])
			shares[part + 1] = shares[part];
		shares[part + 2] = shares[part] - shares[part + 1];
	}
	for (int part = 0; total > 0 && part < TOPDOWN_PARTS; part++)
		shares[part] /= total;
	return total > 0;
}

topdown_list topdown_compute(const struct stat_counts *counts)
{
	topdown_list list = {};

	vector_for_each(count, &counts->counts) {
		struct topdown topdown = { .pmu = count->pmu };
		bool starts_one = !strcmp(count->canonical_name, "topdown-retiring") ||
				  !strcmp(count->canonical_name, "topdown-slots-retired");

		if (starts_one &&
		    count == stat_counts_find(counts, count->canonical_name, count->pmu) &&
		    break_down(counts, &topdown))
			vector_push(&list, topdown);
	}
	return list;
}
