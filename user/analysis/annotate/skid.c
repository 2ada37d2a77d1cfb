#include "analysis/annotate/skid.h"

#include <math.h>

/* Among blocks with no samples, one that is a loop deeper is taken to run this much more often. */
#define LOOP_TRIPS 100.0
#define UNSAMPLED_HEAT 1e-30

static bool starts_block(const struct function_code *code, uint32_t index)
{
	struct instruction_list before = function_code_predecessors(code, index);

	return before.count != 1 || before.items[0] + 1 != index ||
	       code->instructions.items[index - 1].flow == FLOW_CONDITIONAL;
}

/*
 * By instruction, the mean samples of its block. Those on a block's first instruction tell of
 * another block, so they do not count.
 */
static double *heat_of_blocks(const struct function_code *code, const struct loops *loops,
			      const double *samples)
{
	size_t count = code->instructions.count;
	double *heat = xcalloc(count, sizeof(*heat));

	for (uint32_t first = 0, end; first < count; first = end) {
		double sum = 0;

		for (end = first + 1; end < count && !starts_block(code, end); end++)
			sum += samples[end];
		for (uint32_t index = first; index < end; index++)
			heat[index] =
				sum ? sum / (end - first) :
				      UNSAMPLED_HEAT * pow(LOOP_TRIPS, loops_depth(loops, first));
	}
	return heat;
}

/* A compare and its branch retire as one, and if the compare loads, the wait was for that. */
static uint32_t cause_of(const struct function_code *code, uint32_t index)
{
	const struct instruction *branch = &code->instructions.items[index];

	return index && branch->flow == FLOW_CONDITIONAL && !starts_block(code, index) &&
			       branch[-1].operation == OPERATION_COMPARE &&
			       instruction_load(branch - 1) ?
		       index - 1 :
		       index;
}

double *skid_correct(const struct function_code *code, const struct loops *loops,
		     const double *samples)
{
	AUTO_FREE double *heat = heat_of_blocks(code, loops, samples);
	double *corrected = xcalloc(code->instructions.count, sizeof(*corrected));

	for (uint32_t index = 0; index < code->instructions.count; index++) {
		struct instruction_list before = function_code_predecessors(code, index);
		double total = 0;

		if (!before.count)
			corrected[index] += samples[index];
		for (size_t i = 0; i < before.count; i++)
			total += heat[before.items[i]];
		for (size_t i = 0; i < before.count; i++)
			corrected[cause_of(code, before.items[i])] +=
				samples[index] * (heat[before.items[i]] / total);
	}
	return corrected;
}
