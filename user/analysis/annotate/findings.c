#include "analysis/annotate/findings.h"

#include "analysis/annotate/checks.h"

static const char *const ids[] = {
	"scalar-float",	    "narrow-vectors",	    "serial-accumulator",
	"dependency-chain", "horizontal-reduction", "tas-spin",
	"memory-pressure",  "pointer-chase",	    "atomic-counter",
};

static const char *reason_not_to_check(const struct hot_code *hot, double total, double unknown)
{
	if (!hot->facts.samples_time)
		return "the samples are not of time or cycles";
	if (total < FEWEST_CHECKED_SAMPLES)
		return "the function has too few samples";
	if (unknown > total * MOST_UNANALYSED_SHARE)
		return "the hot instructions are not known to the decoder";
	return NULL;
}

static void run_checks(struct check_context context)
{
	const struct hot_code *hot = context.hot;
	AUTO_FREE struct instruction_flow *flows =
		data_flow_follow(hot->code, hot->loops, hot->heat);
	double unfollowed = 0;

	for (uint32_t index = 0; index < context.count; index++) {
		uint32_t loop = hot->loops->innermost[index];

		if (loop != NO_LOOP && !flows[index].is_followed)
			unfollowed += hot->heat[index];
	}
	context.flows = flows;
	context.has_unfollowed_loops = unfollowed > context.total * MOST_UNANALYSED_SHARE;
	check_serial_accumulator(&context);
	check_dependency_chain(&context);
	check_loads(&context);
	check_atomics(&context);
	check_horizontal_reduction(&context);
	check_scalar_float(&context);
	check_narrow_vectors(&context);
}

struct findings findings_check(const struct hot_code *hot)
{
	struct findings findings = {};
	struct check_context context = { .hot = hot,
					 .instructions = hot->code->instructions.items,
					 .count = hot->code->instructions.count,
					 .findings = &findings };
	double unknown = 0;

	for (uint32_t index = 0; index < context.count; index++) {
		context.total += hot->heat[index];
		if (context.instructions[index].operation == OPERATION_UNKNOWN)
			unknown += hot->heat[index];
	}

	const char *reason = reason_not_to_check(hot, context.total, unknown);

	for (size_t i = 0; reason && i < ARRAY_SIZE(ids); i++)
		advice_skip(&findings.unchecked, ids[i], reason);
	if (!reason)
		run_checks(context);
	return findings;
}

void findings_deinit(struct findings *findings)
{
	vector_for_each(finding, &findings->list)
		free(finding->evidence);
	vector_deinit(&findings->list);
	advice_deinit(&findings->unchecked);
}
