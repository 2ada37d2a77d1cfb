/*
 * Private to frame_flow.c: carries frame states along a graph's edges, as a trial that can be taken
 * back. A trial supposes a state at one block, and reports how well the code bears it out.
 */
#pragma once

#include "binary/flow/code_graph.h"
#include "binary/flow/frame_state.h"

/* States are numbered, and never change. */
enum {
	STATE_UNREACHED,
	STATE_ENTRY,
	STATE_OUTERMOST,
};

struct block_facts {
	uint32_t state;		 /* before its first instruction */
	uint32_t exit_state;	 /* after its last */
	uint32_t function;	 /* the block where its function starts */
	uint32_t trial : 30;	 /* the last that changed it */
	bool is_inner_label : 1; /* it has a symbol, but is not entered as a function is */
	bool is_steady : 1;	 /* the way to the caller is the same at each of its instructions */
};

struct evidence {
	/* Returns, tail calls and joins with known code, that find the frame right or wrong. */
	uint32_t agreements;
	uint32_t conflicts;
	uint32_t underflows; /* conflicts where more is popped than was pushed */
	/* What compilers never do, but assembly may: a misaligned call, a register not saved. */
	uint32_t oddities;
	uint32_t contrary_state; /* of the first known block that disagreed, if any */
};

struct changed_block {
	uint32_t index;
	struct block_facts before;
};

struct propagation {
	const struct code_graph *graph;
	struct block_facts *facts; /* for each block */
	VECTOR(struct frame_state) states;
	VECTOR(struct changed_block) changes; /* by the last trial */

	/* Private. */
	uint32_t *entries_before; /* for each block, how many known entries there are up to it */
	VECTOR(uint32_t) waiting;
	struct evidence evidence;
	uint32_t trial;
	size_t kept_state_count;
	uint64_t budget; /* in bytes of code to run through */
};

void propagation_init(struct propagation *propagation, const struct code_graph *graph);
void propagation_deinit(struct propagation *propagation);

uint32_t propagation_add_state(struct propagation *propagation, const struct frame_state *state);

/*
 * Supposes that an unreached block has `state` and belongs to `function`, and follows every edge
 * from there but those after calls that may not return. It gives up after more than
 * `conflicts_allowed`. The result stands until propagation_undo() or for good.
 */
struct evidence propagation_try(struct propagation *propagation, uint32_t block, uint32_t state,
				uint32_t function, uint32_t conflicts_allowed);
void propagation_undo(struct propagation *propagation);

/* Code made to be costly uses the budget up. The trial that does so must be undone. */
static inline bool propagation_is_exhausted(const struct propagation *propagation)
{
	return !propagation->budget;
}
