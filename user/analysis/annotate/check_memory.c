/* The checks on loads and on atomic operations. */
#include <math.h>

#include "analysis/annotate/atomic_sites.h"
#include "analysis/annotate/checks.h"

struct load_evidence {
	struct evidence waiting; /* loads that can miss */
	struct evidence chased;	 /* those of them whose addresses come from pointer chasing */
	struct evidence computing;
};

static bool is_costly_computing(const struct instruction *instruction)
{
	return instruction_multiplies(instruction) || instruction->operation == OPERATION_DIVIDE ||
	       (instruction_is_arithmetic(instruction) &&
		(instruction->floating || instruction->packed_bytes));
}

/*
 * Samples cannot tell a sequential load that hits the cache from one that misses, and a third of
 * ordinary code is loads. So without a high miss rate, a load counts only if its addresses are
 * scattered and it has many samples by itself.
 */
static struct load_evidence classify_loads(const struct check_context *context)
{
	bool misses = context->hot->facts.miss_rate > HIGH_MISS_RATE;
	struct load_evidence loads = {};

	for (uint32_t index = 0; index < context->count; index++) {
		enum access_pattern access = context->flows[index].access;
		bool is_chased = access == ACCESS_CHASING || access == ACCESS_CHASED;
		bool is_hot = context->hot->heat[index] >= STALLED_LOAD_SHARE * context->total;

		if (is_chased)
			evidence_add(context, &loads.chased, index, true);
		if (is_chased || (access == ACCESS_SCATTERED && (is_hot || misses)) ||
		    (access == ACCESS_SEQUENTIAL && misses))
			evidence_add(context, &loads.waiting, index, true);
		else if (is_costly_computing(&context->instructions[index]))
			evidence_add(context, &loads.computing, index, false);
	}
	return loads;
}

static void report_pressure(const struct check_context *context, struct evidence waiting)
{
	double miss_rate = context->hot->facts.miss_rate;
	AUTO_FREE char *confirmation = isnan(miss_rate) ?
					       xstrdup("No miss rate was recorded to confirm it; "
						       "`bpfprof stat` gives one.") :
					       xasprintf("%s of the run's cache references missed.",
							 share_text(miss_rate).text);

	check_report(context, "memory-pressure", waiting, MEMORY_PRESSURE_SHARE,
		     "Keep what is used together close together, visit it in the order in which it "
		     "lies, or prefetch it.",
		     "are on loads %s, with little computing beside them. %s",
		     context->flows[waiting.hottest].access == ACCESS_SEQUENTIAL ?
			     "that stream through memory" :
			     "whose addresses may jump about",
		     confirmation);
}

static void report_chase(const struct check_context *context, struct evidence chased)
{
	uint32_t chaser = context->flows[chased.hottest].chaser;
	bool is_lookup = instruction_load(&context->instructions[chaser])->index != REGISTER_NONE;

	chased.hottest = chaser;
	check_report(context, "pointer-chase", chased, MEMORY_PRESSURE_SHARE,
		     is_lookup ?
			     "Keep the items in a flat array, in the order of the walk. If this "
			     "is a lookup in a small table, interleave independent streams." :
			     "Keep the items in a flat array, in the order of the walk.",
		     "are on loads whose addresses come from this one, and its own comes from the "
		     "load before. No load can start until the last has ended.");
}

void check_loads(const struct check_context *context)
{
	struct load_evidence loads = classify_loads(context);
	bool computes_little = loads.computing.share < LITTLE_COMPUTING_SHARE;
	bool is_refuted = context->hot->facts.miss_rate <= HIGH_MISS_RATE;

	if (computes_little && loads.chased.share > MEMORY_PRESSURE_SHARE)
		report_chase(context, loads.chased);
	else
		check_note_unfollowed_loops(context, "pointer-chase");
	if (computes_little && loads.waiting.share > MEMORY_PRESSURE_SHARE && !is_refuted)
		report_pressure(context, loads.waiting);
}

static void add_site(const struct check_context *context, struct evidence *evidence,
		     const struct atomic_site *site)
{
	for (uint32_t index = site->first; index <= site->last; index++)
		evidence_add(context, evidence, index, index == site->first);
}

void check_atomics(const struct check_context *context)
{
	const struct hot_code *hot = context->hot;
	AUTO_FREE struct atomic_sites sites =
		atomic_sites_find(hot->code, hot->loops, hot->callees);
	struct evidence spinning = {}, counting = {};
	bool is_addition = false;

	vector_for_each(site, &sites) {
		bool adds = site->operation == OPERATION_ADD;

		if (site->retries_without_load || (adds && site->is_tested))
			add_site(context, &spinning, site);
		else if (adds && !site->is_used)
			add_site(context, &counting, site);
		if (spinning.hottest == site->first)
			is_addition = adds;
	}
	if (spinning.share > TAS_SPIN_SHARE)
		check_report(
			context, "tas-spin", spinning, TAS_SPIN_SHARE,
			"If this is a lock, spin on a plain load and try the atomic only when it "
			"looks free. `bpfprof c2c` shows who else wants the cache line.",
			"are on %s. Every attempt takes the cache line from the other CPUs.",
			is_addition ? "an atomic addition whose result is branched on" :
				      "an atomic exchange that is retried with no plain load "
				      "in between");
	if (counting.share > ATOMIC_COUNTER_SHARE)
		check_report(context, "atomic-counter", counting, ATOMIC_COUNTER_SHARE,
			     "Count in each thread, and sum the counts when they are read.",
			     "are on atomic additions whose results are not used.");
}
