/* Who calls whom: from the roots down, or from one function up. */
#pragma once

#include "profile/views/costs.h"

struct call_node {
	uint32_t row;
	uint32_t depth;
	/* `self` is the cost of the stacks that end here. */
	struct cost cost;
	/* Among its siblings that are in the tree. */
	bool is_sole;
	bool is_last;
};

struct call_tree {
	VECTOR(struct call_node) nodes; /* a node, then its children by falling cost */
	size_t branches_left_out;
};

struct call_tree_options {
	/*
	 * NULL, or the function whose callers are wanted; the rows must then have ROW_SYMBOL. Where
	 * it recurses, the outermost call counts.
	 */
	const char *callers_of;
	double least_share; /* of the whole tree */
};

/* A stack that was cut short has the row "[truncated]" as its outermost frame. */
struct call_tree call_tree_build(struct cost_rows *rows, const struct profile *profile,
				 struct call_tree_options options);
void call_tree_deinit(struct call_tree *tree);

/* The one function with a cost that is called `wanted`, or failing that, has it in its name. */
struct error *call_tree_find_function(const struct cost_rows *rows, const struct costs *costs,
				      const char *wanted, const char **name);
