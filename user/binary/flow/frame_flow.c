#include "binary/flow/frame_flow.h"

#include "binary/flow/frame_search.h"

struct frame_flow {
	struct code_graph *graph;
	struct propagation propagation;
	VECTOR(struct code_range) functions;
};

static void list_functions(struct frame_flow *flow)
{
	uint32_t current = NO_BLOCK;

	for (uint32_t i = 0; i < flow->graph->blocks.count; i++) {
		const struct code_block *block = &flow->graph->blocks.items[i];
		const struct block_facts *facts = &flow->propagation.facts[i];

		if (!block->is_adjacent)
			current = NO_BLOCK;
		if (!facts->state)
			continue;
		if (facts->function != current)
			vector_push(&flow->functions,
				    (struct code_range){ .start = block->address });
		vector_last(&flow->functions)->end = block->address + block->size;
		current = facts->function;
	}
}

struct frame_flow *frame_flow_create(const struct elf_file *file, const struct cfi *cfi)
{
	const struct frame_abi *abi = frame_abi_of(file->header.e_machine);
	struct frame_flow *flow = xcalloc(1, sizeof(*flow));

	if (!abi || file->header.e_ident[EI_CLASS] != ELFCLASS64) {
		flow->graph = xcalloc(1, sizeof(*flow->graph));
		return flow;
	}

	AUTO_CODE_OUTLINE outline = code_outline_undescribed(file, cfi);

	flow->graph = code_graph_create(file, abi, &outline);
	propagation_init(&flow->propagation, flow->graph);
	frame_search_run(&flow->propagation, file);
	list_functions(flow);
	return flow;
}

void frame_flow_destroy(struct frame_flow *flow)
{
	if (!flow)
		return;
	vector_deinit(&flow->functions);
	propagation_deinit(&flow->propagation);
	code_graph_destroy(flow->graph);
	free(flow);
}

static void visit_instructions(const struct code_graph *graph, const struct code_block *block,
			       struct frame_state state, frame_run_visitor *visit, void *context)
{
	struct frame_state before = state;
	struct frame_run run = { { block->address, block->address }, RUN_KNOWN, &before };
	struct frame_effect effect;

	for (uint32_t offset = 0; offset < block->size;) {
		code_graph_decode(graph, block, offset, &effect);
		offset += effect.length;
		run.range.end = block->address + offset;
		if (offset == block->size || frame_state_apply(&state, graph->abi, &effect)) {
			visit(context, &run);
			before = state;
			run.range.start = run.range.end;
		}
	}
}

void frame_flow_visit(const struct frame_flow *flow, frame_run_visitor *visit, void *context)
{
	for (uint32_t i = 0; i < flow->graph->blocks.count; i++) {
		const struct code_block *block = &flow->graph->blocks.items[i];
		const struct block_facts *facts = &flow->propagation.facts[i];
		struct frame_run run = { .range = { block->address,
						    block->address + block->size } };

		if (block->is_sigreturn)
			run.kind = RUN_SIGRETURN;
		else if (facts->state)
			run.state = &flow->propagation.states.items[facts->state];
		else
			run.kind = block->is_padding ? RUN_PADDING : RUN_UNKNOWN;
		if (run.state && !facts->is_steady)
			visit_instructions(flow->graph, block, *run.state, visit, context);
		else
			visit(context, &run);
	}
}

struct code_range frame_flow_function_at(const struct frame_flow *flow, uint64_t address)
{
	size_t rank = vector_rank(&flow->functions, address);

	if (!rank || address >= flow->functions.items[rank - 1].end)
		return (struct code_range){};
	return flow->functions.items[rank - 1];
}
