/* Private to code_graph.c: which calls return. */
#pragma once

#include "binary/flow/code_graph.h"

/* Sets `odds` in each block that ends with a call. Callees are numbered below `callee_count`. */
void return_odds_estimate(struct code_graph *graph, size_t callee_count);
