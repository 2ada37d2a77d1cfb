#include "analysis/annotate/loops.h"

#include "analysis/annotate/cycles.h"

#define MAX_DEPTH 12

/*
 * The targets of indirect jumps are unknown. So they all lead to one extra node, which leads to
 * every instruction that has no other predecessor.
 */
static struct graph_edges control_edges(const struct function_code *code)
{
	const uint32_t dispatch = code->instructions.count;
	struct graph_edges edges = {};

	for (uint32_t index = 0; index < dispatch; index++) {
		const struct instruction *instruction = &code->instructions.items[index];
		struct instruction_list before = function_code_predecessors(code, index);

		for (size_t i = 0; i < before.count; i++)
			vector_push(&edges, (struct graph_edge){ before.items[i], index });
		if (instruction->flow == FLOW_JUMP && !instruction->target)
			vector_push(&edges, (struct graph_edge){ index, dispatch });
		if (!before.count && !function_code_starts_part(code, index))
			vector_push(&edges, (struct graph_edge){ dispatch, index });
	}
	return edges;
}

/* Makes a loop of each cycle. */
static void add_level(struct loops *loops, const uint32_t *cycles, size_t count)
{
	AUTO_FREE uint32_t *by_cycle = xcalloc(count + 1, sizeof(*by_cycle));

	for (uint32_t index = 0; index < count; index++) {
		if (cycles[index] == NO_CYCLE)
			continue;

		uint32_t *id = &by_cycle[cycles[index]];

		if (!*id) {
			*id = loops->list.count;
			vector_push(&loops->list,
				    (struct loop){ .parent = loops->innermost[index],
						   .depth = loops_depth(loops, index) + 1,
						   .first = index });
		}
		loops->list.items[*id].last = index;
		loops->list.items[*id].size++;
		loops->innermost[index] = *id;
	}
}

/* Keeps the edges inside each cycle, but for those to its header: the lowest of its entries. */
static void cut_at_headers(struct graph_edges *edges, const uint32_t *cycles, size_t count)
{
	AUTO_FREE uint32_t *headers = xcalloc(count, sizeof(*headers)); /* node + 1 */
	size_t kept = 0;

	vector_for_each(edge, edges) {
		uint32_t cycle = cycles[edge->to];

		if (cycle != NO_CYCLE && cycles[edge->from] != cycle &&
		    (!headers[cycle] || edge->to < headers[cycle]))
			headers[cycle] = edge->to + 1;
	}
	for (uint32_t node = 0; node < count; node++) {
		if (cycles[node] != NO_CYCLE && !headers[cycles[node]])
			headers[cycles[node]] = node + 1;
	}
	vector_for_each(edge, edges) {
		uint32_t cycle = cycles[edge->to];

		if (cycle != NO_CYCLE && cycles[edge->from] == cycle &&
		    headers[cycle] != edge->to + 1)
			edges->items[kept++] = *edge;
	}
	edges->count = kept;
}

struct loops loops_find(const struct function_code *code)
{
	size_t count = code->instructions.count;
	AUTO_FREE struct graph_edges edges = control_edges(code);
	struct loops loops = { .innermost = xcalloc(count, sizeof(*loops.innermost)) };

	vector_push(&loops.list, (struct loop){ .last = count - 1, .size = count });
	for (int depth = 0; depth < MAX_DEPTH && edges.count; depth++) {
		AUTO_FREE uint32_t *cycles = cycles_find(count + 1, &edges);

		add_level(&loops, cycles, count);
		cut_at_headers(&edges, cycles, count + 1);
	}
	return loops;
}

void loops_deinit(struct loops *loops)
{
	vector_deinit(&loops->list);
	free(loops->innermost);
}

uint32_t loops_around(const struct loops *loops, uint32_t instruction, uint32_t depth)
{
	uint32_t loop = loops->innermost[instruction];

	while (loops->list.items[loop].depth > depth)
		loop = loops->list.items[loop].parent;
	return loops->list.items[loop].depth == depth ? loop : NO_LOOP;
}
