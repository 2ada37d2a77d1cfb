#include "analysis/annotate/checker.h"

static const char *const ids[] = {
	"scalar-float",	    "narrow-vectors",	    "serial-accumulator",
	"dependency-chain", "horizontal-reduction", "tas-spin",
	"memory-pressure",  "pointer-chase",	    "atomic-counter",
};

void evidence_add(const struct checker *checker, struct evidence *evidence, uint32_t index,
		  bool can_lead)
{
	const double *heat = checker->hot->heat;

	evidence->share += heat[index] / checker->total;
	if (can_lead && (!evidence->has_leader || heat[index] > heat[evidence->leader])) {
		evidence->leader = index;
		evidence->has_leader = true;
	}
}

void checker_report(const struct checker *checker, const char *id, struct evidence evidence,
		    double threshold, const char *remedy, const char *format, ...)
{
	AUTO_FREE char *rest = FORMAT_ARGUMENTS(format);
	double share = MIN(evidence.share, 1);
	char *text = xasprintf("%s of the samples (threshold %.0f%%) %s", share_text(share).text,
			       100 * threshold, rest);

	vector_push(&checker->findings->list,
		    (struct finding){ id, evidence.leader, share, text, remedy });
}

void checker_admit_gaps(const struct checker *checker, const char *id)
{
	if (checker->has_unfollowed_loops)
		advice_skip(&checker->findings->unchecked, id,
			    "the hot loops are too large or too many for their data flow to be "
			    "followed");
}

static bool has_feature(const char *features, const char *name)
{
	AUTO_FREE char *all = xasprintf(" %s ", features);
	AUTO_FREE char *one = xasprintf(" %s ", name);

	return strstr(all, one);
}

/* The features do not tell the length of SVE's vectors, so arm64 is judged by NEON. */
unsigned int checker_widest_vectors(const struct checker *checker, bool floating)
{
	const char *features = checker->hot->facts.cpu_features;

	if (!features)
		return 0;
	if (has_feature(features, floating ? "avx512f" : "avx512bw"))
		return 64;
	return has_feature(features, floating ? "avx" : "avx2") ? 32 : 16;
}

static const char *reason_not_to_check(const struct hot_code *hot, double total, double unknown)
{
	if (!hot->facts.samples_time)
		return "the samples are not of time or cycles";
	if (total < FEWEST_CHECKED_SAMPLES)
		return "the function has too few samples";
	if (unknown > total * MOST_UNREAD_SHARE)
		return "the hot instructions are not known to the decoder";
	return NULL;
}

static void run_checks(struct checker checker)
{
	const struct hot_code *hot = checker.hot;
	AUTO_FREE struct instruction_flow *flows =
		data_flow_follow(hot->code, hot->loops, hot->heat);
	double unfollowed = 0;

	for (uint32_t index = 0; index < checker.count; index++) {
		uint32_t loop = hot->loops->innermost[index];

		if (loop != NO_LOOP && !flows[index].is_followed)
			unfollowed += hot->heat[index];
	}
	checker.flows = flows;
	checker.has_unfollowed_loops = unfollowed > checker.total * MOST_UNREAD_SHARE;
	check_serial_accumulator(&checker);
	check_dependency_chain(&checker);
	check_loads(&checker);
	check_atomics(&checker);
	check_horizontal_reduction(&checker);
	check_scalar_float(&checker);
	check_narrow_vectors(&checker);
}

struct findings findings_check(const struct hot_code *hot)
{
	struct findings findings = {};
	struct checker checker = { .hot = hot,
				   .instructions = hot->code->instructions.items,
				   .count = hot->code->instructions.count,
				   .findings = &findings };
	double unknown = 0;

	for (uint32_t index = 0; index < checker.count; index++) {
		checker.total += hot->heat[index];
		if (checker.instructions[index].operation == OPERATION_UNKNOWN)
			unknown += hot->heat[index];
	}

	const char *reason = reason_not_to_check(hot, checker.total, unknown);

	for (size_t i = 0; reason && i < ARRAY_SIZE(ids); i++)
		advice_skip(&findings.unchecked, ids[i], reason);
	if (!reason)
		run_checks(checker);
	return findings;
}

void findings_deinit(struct findings *findings)
{
	vector_for_each(finding, &findings->list)
		free(finding->evidence);
	vector_deinit(&findings->list);
	advice_deinit(&findings->unchecked);
}
