#include "binary/flow/propagation.h"

/* Compiled code is run through about twice, and has a state for every 50 bytes or so. */
#define BUDGET_PER_BYTE 12
#define BUDGET_PER_BLOCK 16
#define MIN_BUDGET (1 << 20)
#define MAX_STATES (CODE_OUTLINE_MAX_BYTES / 32)
#define CALL_ALIGNMENT 16

void propagation_init(struct propagation *propagation, const struct code_graph *graph)
{
	size_t count = graph->blocks.count;

	*propagation = (struct propagation){
		.graph = graph,
		.facts = xcalloc(count + 1, sizeof(*propagation->facts)),
		.entries_before = xcalloc(count + 1, sizeof(*propagation->entries_before)),
		.budget = MIN_BUDGET + BUDGET_PER_BYTE * graph->byte_count,
	};
	for (size_t i = 0, entries = 0; i < count; i++) {
		entries += code_block_is_entry(&graph->blocks.items[i]) ||
			   !graph->blocks.items[i].is_adjacent;
		propagation->entries_before[i] = entries;
	}
	vector_push(&propagation->states, (struct frame_state){});
	vector_push(&propagation->states, frame_state_at_entry(graph->abi));
	vector_push(&propagation->states, (struct frame_state){ .role = ROLE_OUTERMOST });
}

void propagation_deinit(struct propagation *propagation)
{
	free(propagation->facts);
	free(propagation->entries_before);
	vector_deinit(&propagation->states);
	vector_deinit(&propagation->changes);
	vector_deinit(&propagation->waiting);
}

uint32_t propagation_add_state(struct propagation *propagation, const struct frame_state *state)
{
	if (propagation->states.count == MAX_STATES) {
		propagation->budget = 0;
		return STATE_UNREACHED;
	}
	vector_push(&propagation->states, *state);
	return propagation->states.count - 1;
}

/* `likely` is the number that it probably has already. */
static uint32_t number_state(struct propagation *propagation, const struct frame_state *state,
			     uint32_t likely)
{
	if (!memcmp(state, &propagation->states.items[likely], sizeof(*state)))
		return likely;
	if (!memcmp(state, vector_last(&propagation->states), sizeof(*state)))
		return propagation->states.count - 1;
	return propagation_add_state(propagation, state);
}

static struct block_facts *change(struct propagation *propagation, uint32_t index)
{
	struct block_facts *facts = &propagation->facts[index];

	if (facts->trial != propagation->trial)
		vector_push(&propagation->changes, (struct changed_block){ index, *facts });
	facts->trial = propagation->trial;
	return facts;
}

/* A block is waiting while it has no exit state. */
static void set_state(struct propagation *propagation, uint32_t index, uint32_t state)
{
	struct block_facts *facts = change(propagation, index);

	if (!facts->state || facts->exit_state)
		vector_push(&propagation->waiting, index);
	facts->state = state;
	facts->exit_state = STATE_UNREACHED;
}

enum verdict {
	NEUTRAL,
	AGREES,
	CONFLICTS,
};

static void note(struct propagation *propagation, enum verdict verdict)
{
	propagation->evidence.agreements += verdict == AGREES;
	propagation->evidence.conflicts += verdict == CONFLICTS;
}

static enum verdict judge_leaving(const struct frame_state *state, const struct frame_abi *abi)
{
	if (frame_state_is_frameless(state, abi))
		return AGREES;
	return state->registers[abi->stack_pointer].anchor == ANCHOR_CFA ? CONFLICTS : NEUTRAL;
}

static bool slots_differ(const struct frame_state *a, const struct frame_state *b)
{
	for (int slot = 0; slot <= SLOT_RETURN_ADDRESS; slot++) {
		if (a->slots[slot].anchor == ANCHOR_CFA && b->slots[slot].anchor == ANCHOR_CFA &&
		    a->slots[slot].offset != b->slots[slot].offset)
			return true;
	}
	return false;
}

/* A loop of stack probes comes round with the stack pointer lower, and a register at its goal. */
static enum verdict judge_join(const struct frame_state *known, const struct frame_state *arriving,
			       const struct frame_state *met, const struct frame_abi *abi,
			       bool is_new, bool is_backward)
{
	struct frame_value ours = known->registers[abi->stack_pointer];
	struct frame_value theirs = arriving->registers[abi->stack_pointer];
	struct cfa_recipe recipe;

	if (known->role == ROLE_OUTERMOST || arriving->role == ROLE_OUTERMOST)
		return known->role == arriving->role ? NEUTRAL : CONFLICTS;
	if (slots_differ(known, arriving))
		return CONFLICTS;
	if (frame_state_lost_registers(met, abi) && !frame_state_lost_registers(known, abi) &&
	    (!is_new || !frame_state_lost_registers(arriving, abi)))
		return CONFLICTS;
	if (ours.anchor == ANCHOR_CFA && frame_value_equals(ours, theirs))
		return AGREES;
	if (!frame_state_find_cfa(known, abi, &recipe))
		return NEUTRAL;
	if (!frame_state_find_cfa(met, abi, &recipe))
		return CONFLICTS;
	if (ours.anchor != ANCHOR_CFA || theirs.anchor != ANCHOR_CFA)
		return AGREES;
	return (is_new && is_backward) || frame_state_has_frame_pointer(met, abi) ? NEUTRAL :
										    CONFLICTS;
}

static void join(struct propagation *propagation, uint32_t from, uint32_t to, uint32_t arriving)
{
	const struct frame_state *states = propagation->states.items;
	const struct block_facts *facts = &propagation->facts[to];
	bool is_new = facts->trial == propagation->trial;

	if (facts->state == arriving && is_new)
		return;

	struct frame_state met = states[facts->state];

	frame_state_meet(&met, propagation->graph->abi, &states[arriving]);

	enum verdict verdict = judge_join(&states[facts->state], &states[arriving], &met,
					  propagation->graph->abi, is_new, to <= from);

	/* That a trial agrees with itself shows nothing. */
	if (verdict == CONFLICTS || !is_new)
		note(propagation, verdict);
	if (verdict == CONFLICTS && !is_new && !propagation->evidence.contrary_state)
		propagation->evidence.contrary_state = facts->state;
	if (memcmp(&met, &states[facts->state], sizeof(met)) != 0)
		set_state(propagation, to, number_state(propagation, &met, arriving));
}

/* Whether a jump to code that nothing calls goes to another function all the same. */
static bool is_tail_call(const struct propagation *propagation, uint32_t from, uint32_t to,
			 uint32_t state)
{
	const struct code_graph *graph = propagation->graph;
	const struct code_block *blocks = graph->blocks.items;
	const struct frame_state *states = propagation->states.items;
	uint32_t before = to - (to > 0);

	before -= before && blocks[before].is_padding;
	if (!frame_state_is_frameless(&states[state], graph->abi) ||
	    blocks[before].flow == FLOW_NEXT || blocks[before].flow == FLOW_CONDITIONAL)
		return false;
	if (propagation->entries_before[from] != propagation->entries_before[to] ||
	    (to < propagation->facts[from].function && from >= propagation->facts[from].function))
		return true;
	return blocks[from].flow == FLOW_JUMP &&
	       (before == from ||
		!frame_state_is_frameless(&states[propagation->facts[from].state], graph->abi));
}

static void follow_edge(struct propagation *propagation, uint32_t from, uint32_t to, uint32_t state,
			bool is_jump)
{
	if (to == NO_BLOCK)
		return;

	const struct code_block *target = &propagation->graph->blocks.items[to];
	struct block_facts *facts = &propagation->facts[to];

	if (target->is_called || (target->has_symbol && !facts->is_inner_label)) {
		note(propagation,
		     judge_leaving(&propagation->states.items[state], propagation->graph->abi));
	} else if (facts->state) {
		join(propagation, from, to, state);
	} else {
		bool starts_function = is_jump && is_tail_call(propagation, from, to, state);

		set_state(propagation, to, state);
		facts->function = starts_function ? to : propagation->facts[from].function;
	}
}

/* If a call that may not return is followed by known code with the same frame, it probably does. */
static void compare_with_known(struct propagation *propagation, uint32_t next,
			       const struct frame_state *state)
{
	const struct block_facts *facts = &propagation->facts[next];

	if (facts->state && facts->trial != propagation->trial &&
	    frame_state_has_same_frame(state, &propagation->states.items[facts->state],
				       propagation->graph->abi))
		note(propagation, AGREES);
}

static bool is_odd(const struct frame_state *state, const struct frame_abi *abi,
		   const struct code_block *block)
{
	struct frame_value pointer = state->registers[abi->stack_pointer];
	struct cfa_recipe recipe;

	if (state->role == ROLE_OUTERMOST)
		return false;
	if (frame_state_lost_registers(state, abi))
		return true;
	if (pointer.anchor != ANCHOR_CFA)
		return !frame_state_find_cfa(state, abi, &recipe);
	return block->is_invalid ||
	       (!state->slots[SLOT_RETURN_ADDRESS].anchor && !state->return_holders) ||
	       (block->flow == FLOW_CALL && pointer.offset % CALL_ALIGNMENT);
}

/* The state on the side of a conditional branch where its comparison found equality. */
static uint32_t state_if_equal(struct propagation *propagation, struct frame_state *state,
			       const struct frame_effect *comparison, uint32_t next)
{
	const struct code_graph *graph = propagation->graph;

	if (state->role == ROLE_CLONING) {
		state->role = ROLE_CALLED;
		/* A new thread goes straight on to call its function, through a pointer. */
		if (next != NO_BLOCK && graph->blocks.items[next].flow == FLOW_CALL &&
		    graph->blocks.items[next].target_kind == TARGET_COMPUTED)
			return STATE_OUTERMOST;
	}
	if (comparison->action != ACTION_COMPARE)
		return STATE_UNREACHED;

	struct frame_state assumed = *state;

	frame_state_assume_equal(&assumed, graph->abi, comparison);
	return memcmp(&assumed, state, sizeof(assumed)) != 0 ?
		       propagation_add_state(propagation, &assumed) :
		       STATE_UNREACHED;
}

static void run_block(struct propagation *propagation, uint32_t index)
{
	const struct code_graph *graph = propagation->graph;
	const struct code_block *block = &graph->blocks.items[index];
	struct block_facts *facts = &propagation->facts[index];
	struct frame_state state = propagation->states.items[facts->state];
	struct frame_effect effect = {}, comparison = {};
	uint32_t next = code_graph_next(graph, index), if_equal = STATE_UNREACHED;

	facts->is_steady = true;
	for (uint32_t offset = 0; offset < block->size; offset += effect.length) {
		code_graph_decode(graph, block, offset, &effect);
		if (frame_state_apply(&state, graph->abi, &effect) &&
		    offset + effect.length < block->size)
			facts->is_steady = false;
		if (effect.action == ACTION_COMPARE)
			comparison = effect;
	}
	frame_state_forget_small_constants(&state);
	if (effect.condition)
		if_equal =
			state_if_equal(propagation, &state, &comparison,
				       effect.condition == CONDITION_EQUAL ? block->target : next);

	uint32_t exit_state = facts->exit_state = number_state(propagation, &state, facts->state);
	struct frame_value pointer = state.registers[graph->abi->stack_pointer];
	bool underflows = pointer.anchor == ANCHOR_CFA &&
			  pointer.offset + (block->flow == FLOW_RETURN &&
					    graph->abi->link_register == REGISTER_NONE) >
				  0;

	propagation->evidence.underflows += underflows;
	propagation->evidence.oddities += is_odd(&state, graph->abi, block);
	if (block->flow == FLOW_RETURN || block->jumps_outside)
		note(propagation, judge_leaving(&state, graph->abi));
	else if (block->flow == FLOW_JUMP && block->target_kind == TARGET_COMPUTED &&
		 frame_state_is_frameless(&state, graph->abi) &&
		 !frame_state_is_frameless(&propagation->states.items[facts->state], graph->abi))
		note(propagation, AGREES);
	else if (underflows)
		note(propagation, CONFLICTS);
	if (block->flow == FLOW_JUMP || block->flow == FLOW_CONDITIONAL)
		follow_edge(propagation, index, block->target,
			    effect.condition == CONDITION_EQUAL && if_equal ? if_equal : exit_state,
			    true);
	if (block->flow == FLOW_NEXT || block->flow == FLOW_CONDITIONAL ||
	    (block->flow == FLOW_CALL && block->odds == RETURN_CERTAIN))
		follow_edge(propagation, index, next,
			    effect.condition == CONDITION_UNEQUAL && if_equal ? if_equal :
										exit_state,
			    false);
	else if (block->flow == FLOW_CALL && block->odds <= RETURN_UNKNOWN)
		compare_with_known(propagation, next, &state);
}

struct evidence propagation_try(struct propagation *propagation, uint32_t block, uint32_t state,
				uint32_t function, uint32_t conflicts_allowed)
{
	propagation->trial++;
	propagation->evidence = (struct evidence){};
	propagation->changes.count = propagation->waiting.count = 0;
	propagation->kept_state_count = propagation->states.count;
	set_state(propagation, block, state);
	propagation->facts[block].function = function;
	while (propagation->waiting.count && propagation->budget &&
	       propagation->evidence.conflicts <= conflicts_allowed) {
		uint32_t index = propagation->waiting.items[--propagation->waiting.count];

		propagation->budget -=
			MIN(propagation->budget,
			    BUDGET_PER_BLOCK + propagation->graph->blocks.items[index].size);
		run_block(propagation, index);
	}
	return propagation->evidence;
}

void propagation_undo(struct propagation *propagation)
{
	vector_for_each(changed, &propagation->changes)
		propagation->facts[changed->index] = changed->before;
	propagation->changes.count = 0;
	propagation->states.count = propagation->kept_state_count;
}
