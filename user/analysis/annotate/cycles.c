/* Tarjan's strongly connected components, with a stack of its own: the input sets the depth. */
#include "analysis/annotate/cycles.h"

#include <stdbool.h>

#define FINISHED UINT32_MAX

struct node {
	uint32_t next_edge; /* index + 1; 0 when there are no more */
	uint32_t order;	    /* of the visit, from 1 */
	uint32_t lowest;    /* the least order that it reaches; FINISHED once it has a component */
	bool reaches_itself;
};

struct search {
	const struct graph_edges *edges;
	struct node *nodes;
	uint32_t *edge_after; /* the same node's next */
	uint32_t *cycles;
	uint32_t visits;
	VECTOR(uint32_t) path;
	VECTOR(uint32_t) open;
};

static void enter(struct search *search, uint32_t id)
{
	search->nodes[id].order = search->nodes[id].lowest = ++search->visits;
	vector_push(&search->path, id);
	vector_push(&search->open, id);
}

static void close_component(struct search *search, uint32_t root)
{
	bool is_cycle = *vector_last(&search->open) != root || search->nodes[root].reaches_itself;
	uint32_t member;

	do {
		member = search->open.items[--search->open.count];
		search->nodes[member].lowest = FINISHED;
		search->cycles[member] = is_cycle ? root : NO_CYCLE;
	} while (member != root);
}

/* An edge stays the node's next until its far end has been visited. */
static void step(struct search *search)
{
	uint32_t id = *vector_last(&search->path);
	struct node *node = &search->nodes[id];

	if (!node->next_edge) {
		search->path.count--;
		if (node->lowest == node->order)
			close_component(search, id);
		return;
	}

	uint32_t to = search->edges->items[node->next_edge - 1].to;

	if (!search->nodes[to].order) {
		enter(search, to);
		return;
	}
	node->lowest = MIN(node->lowest, search->nodes[to].lowest);
	node->reaches_itself |= to == id;
	node->next_edge = search->edge_after[node->next_edge - 1];
}

uint32_t *cycles_find(size_t node_count, const struct graph_edges *edges)
{
	AUTO_FREE struct node *nodes = xcalloc(node_count + 1, sizeof(*nodes));
	AUTO_FREE uint32_t *edge_after = xcalloc(edges->count + 1, sizeof(*edge_after));
	struct search search = { .edges = edges, .nodes = nodes, .edge_after = edge_after };

	search.cycles = xcalloc(node_count + 1, sizeof(*search.cycles));
	for (size_t i = 0; i < edges->count; i++) {
		edge_after[i] = nodes[edges->items[i].from].next_edge;
		nodes[edges->items[i].from].next_edge = i + 1;
	}
	for (uint32_t id = 0; id < node_count; id++) {
		if (!nodes[id].order)
			enter(&search, id);
		while (search.path.count)
			step(&search);
	}
	vector_deinit(&search.path);
	vector_deinit(&search.open);
	return search.cycles;
}
