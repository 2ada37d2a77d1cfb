/*
 * There are three passes. The first finds the atomic operations. The second follows the result of
 * each forward through the registers, to see whether it is used or branched on. The third searches
 * the control flow from each tested operation for a path to another attempt at the same address
 * with no plain load on the way, which is how a test-and-set spin differs from
 * test-and-test-and-set.
 */
#include "analysis/annotate/atomic_sites.h"

#include "binary/decode/atomic_helpers.h"

#define MAX_EXCLUSIVE_SPAN 12 /* instructions from ldxr to stxr */
#define MAX_ARGUMENT_DISTANCE 8
#define MAX_STEPS 96 /* over all the paths of one search */

struct finder {
	const struct function_code *code;
	const struct loops *loops;
	struct atomic_sites sites;
	uint32_t *site_at; /* by instruction: the site + 1 that starts there, or 0 */
	int steps_left;
};

static const struct instruction *instruction_at(const struct finder *finder, uint32_t index)
{
	return &finder->code->instructions.items[index];
}

/* The operation is told by what lies between the load and the store. */
static bool read_exclusive_pair(const struct finder *finder, struct atomic_site *site)
{
	uint32_t end = MIN(site->first + MAX_EXCLUSIVE_SPAN, finder->code->instructions.count - 1);

	site->operation = OPERATION_EXCHANGE;
	for (uint32_t index = site->first + 1; index < end; index++) {
		const struct instruction *step = instruction_at(finder, index);

		if (step->memory->exclusive) {
			site->last = index + (step[1].flow == FLOW_CONDITIONAL);
			site->results &= ~step->writes;
			return step->memory->writes;
		}
		if (!(step->inputs & site->results))
			continue;
		site->results |= step->writes;
		if (step->flow == FLOW_CONDITIONAL)
			site->operation = OPERATION_COMPARE_EXCHANGE;
		else if (site->operation == OPERATION_EXCHANGE)
			site->operation = step->operation;
	}
	return false;
}

/* A helper's address is an argument, which is usually copied from a callee-saved register. */
static struct memory_operand helper_address(const struct finder *finder, uint32_t call,
					    unsigned int argument)
{
	struct memory_operand memory = { .base = REGISTER_NONE,
					 .index = REGISTER_NONE,
					 .scale = 1 };

	for (uint32_t index = call; index-- && call - index <= MAX_ARGUMENT_DISTANCE;) {
		const struct instruction *step = instruction_at(finder, index);
		register_set source = step->inputs;

		if (!(step->writes & register_bit(argument)))
			continue;
		if (source && (step->addend || step->operation == OPERATION_MOVE)) {
			memory.base = register_set_pop(&source);
			memory.displacement = step->addend;
		}
		break;
	}
	return memory;
}

static bool read_site(const struct finder *finder, uint32_t index, const char *callee,
		      struct atomic_site *site)
{
	const struct instruction *instruction = instruction_at(finder, index);
	enum operation helped = callee ? atomic_helper_operation(callee) : OPERATION_UNKNOWN;

	*site = (struct atomic_site){ .first = index,
				      .last = index,
				      .operation = instruction->operation,
				      .memory = *instruction->memory,
				      .results = instruction->writes };
	if (helped != OPERATION_UNKNOWN) {
		site->operation = helped;
		site->memory =
			helper_address(finder, index, helped == OPERATION_COMPARE_EXCHANGE ? 2 : 1);
		site->results = register_bit(0);
		return true;
	}
	if (site->memory.exclusive)
		return site->memory.reads && read_exclusive_pair(finder, site);
	/* A locked instruction on the stack is a fence. */
	return site->memory.atomic &&
	       site->memory.base != decoder_convention(finder->code->decoder)->stack_pointer;
}

/* What a call or a return may pass on. After the site's loop, a register is taken to be stale. */
static register_set passed_on(const struct finder *finder, const struct atomic_site *site,
			      uint32_t index)
{
	const struct calling_convention *convention = decoder_convention(finder->code->decoder);
	const struct instruction *instruction = instruction_at(finder, index);
	uint32_t after = MIN(site->last + 1, finder->code->instructions.count - 1);
	uint32_t loop = finder->loops->innermost[site->first];

	if (site->last > site->first && finder->loops->list.items[loop].last <= site->last)
		loop = finder->loops->innermost[after];
	if (!loop_holds(finder->loops, loop, index))
		return 0;
	if (finder->site_at[index] && instruction->flow == FLOW_CALL)
		return register_bit(0);
	if (instruction->flow == FLOW_RETURN)
		return convention->results;
	return instruction->flow == FLOW_CALL ? convention->arguments : 0;
}

static void follow_results(struct finder *finder, struct atomic_site *site, uint32_t index,
			   register_set results)
{
	for (; index != NO_INSTRUCTION && results && finder->steps_left-- > 0;) {
		const struct instruction *step = instruction_at(finder, index);
		bool uses = (instruction_reads(step) | passed_on(finder, site, index)) & results;
		uint32_t target = function_code_target(finder->code, index);
		uint32_t next = function_code_next(finder->code, index);

		site->is_used |= uses;
		site->is_tested |= uses && step->flow == FLOW_CONDITIONAL;
		results = uses ? results | step->writes : results & ~step->writes;
		if (step->flow == FLOW_CALL)
			results &= ~decoder_convention(finder->code->decoder)->scratch;
		if (target != NO_INSTRUCTION && next != NO_INSTRUCTION)
			follow_results(finder, site, MIN(target, next), results);
		index = target == NO_INSTRUCTION ? next :
			next == NO_INSTRUCTION	 ? target :
						   MAX(target, next);
	}
}

/* Compilers reach one address through several registers, so only an offset tells two apart. */
static bool may_be_same_place(const struct memory_operand *a, const struct memory_operand *b)
{
	return a->base != b->base || a->index != b->index || a->displacement == b->displacement;
}

/* A path is no bare retry if it loads the address, stores, calls, or moves to another address. */
static bool ends_retry(const struct finder *finder, const struct atomic_site *site,
		       const struct instruction *step)
{
	const struct memory_operand *load = instruction_load(step),
				    *store = instruction_store(step);
	unsigned int stack = decoder_convention(finder->code->decoder)->stack_pointer;

	return step->flow == FLOW_CALL || (store && store->base != stack) ||
	       (load && load->base != stack && may_be_same_place(load, &site->memory)) ||
	       (step->writes &
		(register_bit(site->memory.base) | register_bit(site->memory.index)));
}

static bool is_attempt(const struct atomic_site *site)
{
	return site->is_tested && site->operation != OPERATION_ADD;
}

/* The search is breadth first, so that its bound cannot hide a short path back. */
static bool reaches_attempt(const struct finder *finder, const struct atomic_site *site)
{
	uint32_t queue[2 * MAX_STEPS + 1] = { function_code_next(finder->code, site->last) };
	size_t count = 1;

	for (uint32_t index = site->first; index < site->last; index++) {
		if (function_code_target(finder->code, index) != NO_INSTRUCTION)
			queue[count++] = function_code_target(finder->code, index);
	}
	for (size_t i = 0; i < count && count + 2 <= ARRAY_SIZE(queue); i++) {
		if (queue[i] == NO_INSTRUCTION)
			continue;

		uint32_t other = finder->site_at[queue[i]];

		if (other && is_attempt(&finder->sites.items[other - 1]) &&
		    memory_is_same_place(&finder->sites.items[other - 1].memory, &site->memory))
			return true;
		if (other || ends_retry(finder, site, instruction_at(finder, queue[i])))
			continue;
		queue[count++] = function_code_next(finder->code, queue[i]);
		if (function_code_target(finder->code, queue[i]) != NO_INSTRUCTION)
			queue[count++] = function_code_target(finder->code, queue[i]);
	}
	return false;
}

struct atomic_sites atomic_sites_find(const struct function_code *code, const struct loops *loops,
				      const char *const *callees)
{
	AUTO_FREE uint32_t *site_at = xcalloc(code->instructions.count, sizeof(*site_at));
	struct finder finder = { .code = code, .loops = loops, .site_at = site_at };
	struct atomic_site found;

	for (uint32_t index = 0; index < code->instructions.count; index++) {
		if (!read_site(&finder, index, callees[index], &found))
			continue;
		vector_push(&finder.sites, found);
		site_at[index] = finder.sites.count;
	}
	vector_for_each(site, &finder.sites) {
		finder.steps_left = MAX_STEPS;
		site->is_tested =
			site->last > site->first && site->operation == OPERATION_COMPARE_EXCHANGE;
		follow_results(&finder, site, function_code_next(code, site->last), site->results);
	}
	vector_for_each(site, &finder.sites)
		site->retries_without_load = is_attempt(site) && reaches_attempt(&finder, site);
	return finder.sites;
}
