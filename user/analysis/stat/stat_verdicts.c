#include "analysis/stat/stat_verdicts.h"

#include <math.h>

#include "analysis/common/thresholds.h"
#include "analysis/stat/topdown.h"
#include "base/figures.h"
#include "base/text.h"

/* A miss rate beside its threshold. */
struct miss_rate {
	enum ratio ratio;
	double rate; /* NaN without the counts */
	double threshold;
};

struct verdict_context {
	const struct stat_counts *counts;
	const char *target;
	struct advice *advice;
	double ipc;
};

/* The rules that blame one kind of miss. */
struct miss_rule {
	const char *bound_id;
	const char *leaning_id;
	const char *cost;
	const char *remedy;
	const char *missing;
};

static const struct miss_rule memory = {
	"memory-bound",
	"leaning-memory",
	"waits for memory",
	"Make the hot data smaller, or visit it in order.",
	"there is no cache miss rate",
};

static const struct miss_rule branches = {
	"branch-bound",
	"leaning-branch",
	"throws work away after mispredicted branches",
	"Sort the data, or make the choice without a branch.",
	"there is no branch miss rate",
};

/* `flags` are empty or end in a space. */
static char *record_command(const struct verdict_context *context, const char *flags,
			    const char *event)
{
	return xasprintf("sudo bpfprof record %s%s%s-o next.pb.gz%s%s", flags, event,
			 *event ? " " : "", *context->target ? " " : "", context->target);
}

static bool is_high(struct miss_rate seen)
{
	return seen.rate > seen.threshold;
}

static struct miss_rate miss_rate_of(const struct stat_counts *counts, enum ratio ratio,
				     double threshold)
{
	return (struct miss_rate){ ratio, stat_counts_ratio(counts, ratio), threshold };
}

static struct miss_rate cache_miss_rate(const struct stat_counts *counts)
{
	struct miss_rate generic = miss_rate_of(counts, RATIO_CACHE_MISSES, HIGH_MISS_RATE);
	struct miss_rate first = miss_rate_of(counts, RATIO_L1_MISSES, HIGH_L1_MISS_RATE);
	struct miss_rate last = miss_rate_of(counts, RATIO_LLC_MISSES, HIGH_LLC_MISS_RATE);

	if (!isnan(generic.rate))
		return generic;
	return is_high(last) || isnan(first.rate) ? last : first;
}

static char *describe(struct miss_rate seen)
{
	bool is_clear = seen.threshold == HIGH_MISS_RATE && seen.rate > CLEAR_MISS_RATE;

	return xasprintf("%s %s miss (%s %g%%)", share_text(seen.rate).text,
			 ratio_kinds[seen.ratio].words,
			 is_clear      ? "clearly above" :
			 is_high(seen) ? "above" :
					 "under",
			 100 * seen.threshold);
}

static void check_miss_rate(const struct verdict_context *context, const struct miss_rule *rule,
			    struct miss_rate seen)
{
	bool is_bound = context->ipc < LOW_IPC;

	if (isnan(seen.rate))
		advice_skip(context->advice, is_bound ? rule->bound_id : rule->leaning_id,
			    rule->missing);
	if (!is_high(seen))
		return;

	AUTO_FREE char *misses = describe(seen);
	char *next = record_command(context, "-e ", ratio_kinds[seen.ratio].numerator);

	if (is_bound)
		advice_add(context->advice, rule->bound_id, next,
			   "IPC is %.2f (under %g) and %s: the CPU %s. %s", context->ipc, LOW_IPC,
			   misses, rule->cost, rule->remedy);
	else
		advice_add(
			context->advice, rule->leaning_id, next,
			"%s, though IPC is %.2f (at least %g): for part of the time the CPU %s. %s",
			misses, context->ipc, LOW_IPC, rule->cost, rule->remedy);
}

static char *describe_both(struct miss_rate a, struct miss_rate b)
{
	AUTO_FREE char *first = describe(isnan(a.rate) ? b : a), *second = describe(b);

	if (isnan(a.rate) || isnan(b.rate))
		return xasprintf("%s, with %s misses not counted", first,
				 isnan(a.rate) ? "cache" : "branch");
	return xasprintf("%s and %s", first, second);
}

static void check_ipc_alone(const struct verdict_context *context, struct miss_rate cache,
			    struct miss_rate branch)
{
	AUTO_FREE char *misses = describe_both(cache, branch);
	int known = !isnan(cache.rate) + !isnan(branch.rate);

	if (context->ipc >= HIGH_IPC && known)
		advice_add(
			context->advice, "compute-bound", record_command(context, "", ""),
			"IPC is %.2f (at least %g); %s. The CPU is busy, so only less work will "
			"help. But prefetched lines count as hits, so a streaming loop held back "
			"by memory bandwidth looks the same.",
			context->ipc, HIGH_IPC, misses);
	else if (context->ipc >= HIGH_IPC)
		advice_skip(context->advice, "compute-bound", "there is no miss rate");
	else if (context->ipc < LOW_IPC && known == 2)
		advice_add(context->advice, "stalled", record_command(context, "", ""),
			   "IPC is %.2f (under %g), but only %s. Look for a dependency chain, with "
			   "`annotate` on the hottest function.",
			   context->ipc, LOW_IPC, misses);
	else if (context->ipc < LOW_IPC)
		advice_skip(context->advice, "stalled", "a miss rate is missing");
}

static void check_ipc(const struct verdict_context *context)
{
	const char *const ids[] = { memory.bound_id,	 branches.bound_id, memory.leaning_id,
				    branches.leaning_id, "compute-bound",   "stalled" };
	struct miss_rate cache = cache_miss_rate(context->counts);
	struct miss_rate branch =
		miss_rate_of(context->counts, RATIO_BRANCH_MISSES, HIGH_MISS_RATE);

	if (isnan(context->ipc)) {
		for (size_t i = 0; i < ARRAY_SIZE(ids); i++)
			advice_skip(context->advice, ids[i], "there is no IPC");
		return;
	}
	check_miss_rate(context, &memory, cache);
	check_miss_rate(context, &branches, branch);
	if (!is_high(cache) && !is_high(branch))
		check_ipc_alone(context, cache, branch);
}

static const char *why_no_kernel_share(const struct stat_counts *counts)
{
	if (!counts->system_s.count)
		return "the kernel keeps no system time for this target";
	if (stat_counts_cpu_seconds(counts) < LEAST_JUDGED_SECONDS / LEAST_ACCOUNTED_SHARE)
		return "there was too little CPU time to tell user from system";
	return "user and system time cover too little of the CPU time";
}

static void check_times(const struct verdict_context *context)
{
	const struct stat_counts *counts = context->counts;
	double kernel = stat_counts_ratio(counts, RATIO_KERNEL_SHARE);
	double cpus = stat_counts_ratio(counts, RATIO_CPUS_USED);
	bool seems_idle = cpus < WAITING_CPUS_USED &&
			  counts->elapsed_s.mean >= LEAST_JUDGED_SECONDS && !counts->includes_idle;

	if (seems_idle && counts->omits_cpus)
		advice_skip(context->advice, "waiting",
			    "it may have run on CPUs that -C leaves out");
	else if (seems_idle)
		advice_add(context->advice, "waiting", record_command(context, "--off-cpu ", ""),
			   "It used %.3f CPUs (under %g): it sleeps, or waits for I/O, a lock or a "
			   "CPU. Faster code would gain little.",
			   cpus, WAITING_CPUS_USED);
	if (isnan(kernel))
		advice_skip(context->advice, "kernel-bound", why_no_kernel_share(counts));
	else if (kernel > KERNEL_BOUND_SHARE)
		advice_add(
			context->advice, "kernel-bound", record_command(context, "", ""),
			"System time is %s of CPU time (above %g%%). Find the system calls or page "
			"faults behind it, and make fewer or larger ones.",
			share_text(kernel).text, 100 * KERNEL_BOUND_SHARE);
}

/* The largest part of level 1 from `first` on, other than `except`. */
static int largest_part(const double *shares, int first, int except)
{
	int largest = -1;

	for (int part = first; part < TOPDOWN_PARTS; part += TOPDOWN_STRIDE) {
		if (part != except && (largest < 0 || shares[part] > shares[largest]))
			largest = part;
	}
	return largest;
}

static char *describe_part(const double *shares, int part)
{
	int half = part + (shares[part + 1] >= shares[part + 2] ? 1 : 2);
	char *text = xasprintf("%s, with %s of the slots", topdown_kinds[part].name,
			       share_text(shares[part]).text);

	if (!isnan(shares[half]))
		text_append(&text, " (mostly %s)", topdown_kinds[half].name);
	text_append(&text, ": %s.",
		    half == TOPDOWN_CORE && !isnan(shares[half]) ?
			    "break up dependency chains, and avoid divisions" :
			    topdown_kinds[part].remedy);
	return text;
}

static void check_topdown(const struct verdict_context *context, const struct topdown *topdown)
{
	const double *shares = topdown->shares;
	int largest = largest_part(shares, TOPDOWN_RETIRING, -1);
	int next_loss = largest_part(shares, TOPDOWN_BAD_SPECULATION, largest);
	AUTO_FREE char *first = describe_part(shares, largest);
	AUTO_FREE char *second = describe_part(shares, next_loss);
	AUTO_FREE char *text = topdown->pmu ? xasprintf("On %s the", topdown->pmu) : xstrdup("The");
	const char *event = "";

	text_append(&text, " largest part is %s", first);
	if (shares[next_loss] >= TOPDOWN_NOTABLE_SHARE)
		text_append(&text, " The next loss is %s", second);
	if (largest == TOPDOWN_BAD_SPECULATION)
		event = "branch-misses";
	else if (largest == TOPDOWN_BACKEND && !(shares[TOPDOWN_CORE] > shares[TOPDOWN_MEMORY]))
		event = "cache-misses";
	advice_add(context->advice, "topdown", record_command(context, *event ? "-e " : "", event),
		   "%s", text);
}

void stat_verdicts_add(const struct stat_counts *counts, const char *target, bool wants_topdown,
		       struct advice *advice)
{
	struct verdict_context context = { counts, target, advice,
					   stat_counts_ratio(counts, RATIO_IPC) };
	AUTO_FREE topdown_list topdowns = topdown_compute(counts);

	check_times(&context);
	check_ipc(&context);
	vector_for_each(topdown, &topdowns)
		check_topdown(&context, topdown);
	if (wants_topdown && !topdowns.count)
		advice_skip(advice, "topdown", "there are no counts of issue slots");
}
