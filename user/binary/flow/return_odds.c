/*
 * What follows a call to abort() is unrelated code, and must not inherit the caller's frame. Names
 * would tell only of a few well-known callees, so each callee is judged by what follows its calls.
 * Another function or a trap shows that it need not return. Code that nothing else leads to
 * suggests that it does.
 */
#include "binary/flow/return_odds.h"

#define MAX_LEAF_BLOCKS 8

struct callee {
	uint32_t dead_ends;
	uint32_t continuations;
};

enum sequel {
	SEQUEL_DEAD_END,
	SEQUEL_TRAP,   /* a dead end that is part of the caller */
	SEQUEL_SHARED, /* it may be reached in another way */
	SEQUEL_CONTINUATION,
};

static enum sequel sequel_of(const struct code_graph *graph, uint32_t call)
{
	const struct code_block *blocks = graph->blocks.items;
	uint32_t next = code_graph_next(graph, call);
	bool is_padded = next != NO_BLOCK && blocks[next].is_padding &&
			 blocks[next].flow == FLOW_NEXT && !code_block_is_entry(&blocks[next]);

	if (is_padded)
		next = code_graph_next(graph, next);
	if (next == NO_BLOCK || code_block_is_entry(&blocks[next]) || blocks[next].saves_link)
		return SEQUEL_DEAD_END;
	if (code_block_is_trap(&blocks[next]))
		return is_padded || blocks[next].is_padding || blocks[next].is_jumped_to ?
			       SEQUEL_DEAD_END :
			       SEQUEL_TRAP;
	return is_padded || blocks[next].is_jumped_to || blocks[next].is_taken ?
		       SEQUEL_SHARED :
		       SEQUEL_CONTINUATION;
}

/* Whether the code from an entry runs on to a return, with no call or jump on the way. */
static bool is_plain_leaf(const struct code_graph *graph, uint32_t block)
{
	for (int i = 0; i < MAX_LEAF_BLOCKS && block != NO_BLOCK; i++) {
		enum control_flow flow = graph->blocks.items[block].flow;

		if (flow != FLOW_NEXT && flow != FLOW_CONDITIONAL)
			return flow == FLOW_RETURN;
		block = code_graph_next(graph, block);
	}
	return false;
}

static enum return_odds odds_of(enum sequel sequel, struct callee callee, bool is_leaf)
{
	if (sequel == SEQUEL_DEAD_END)
		return RETURN_NEVER;
	if (sequel == SEQUEL_TRAP || is_leaf)
		return RETURN_CERTAIN;
	if (callee.dead_ends)
		return RETURN_UNLIKELY;
	if (sequel == SEQUEL_CONTINUATION)
		return RETURN_CERTAIN;
	return callee.continuations ? RETURN_LIKELY : RETURN_UNKNOWN;
}

void return_odds_estimate(struct code_graph *graph, size_t callee_count)
{
	AUTO_FREE struct callee *callees = xcalloc(callee_count, sizeof(*callees));

	for (uint32_t i = 0; i < graph->blocks.count; i++) {
		const struct code_block *block = &graph->blocks.items[i];

		if (block->flow != FLOW_CALL || !block->callee)
			continue;

		enum sequel sequel = sequel_of(graph, i);

		callees[block->callee].dead_ends +=
			sequel == SEQUEL_DEAD_END || sequel == SEQUEL_TRAP;
		callees[block->callee].continuations += sequel == SEQUEL_CONTINUATION;
	}
	callees[0].continuations = 1;
	for (uint32_t i = 0; i < graph->blocks.count; i++) {
		struct code_block *block = &graph->blocks.items[i];

		if (block->flow == FLOW_CALL)
			block->odds = odds_of(sequel_of(graph, i), callees[block->callee],
					      is_plain_leaf(graph, block->target));
	}
}
