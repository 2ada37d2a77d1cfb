/* The cycles of a directed graph: loops in control flow, and recurrences in data flow. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

#define NO_CYCLE UINT32_MAX

struct graph_edge {
	uint32_t from;
	uint32_t to;
};

struct graph_edges {
	struct graph_edge *items;
	size_t count;
	size_t capacity;
};

/*
 * By node: a number below `node_count` that it shares with all the nodes that it reaches and is
 * reached from, or NO_CYCLE if it cannot reach itself. The caller frees them. Takes linear time.
 */
uint32_t *cycles_find(size_t node_count, const struct graph_edges *edges);
