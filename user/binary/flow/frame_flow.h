/*
 * Works out the frames of code that has no unwind information, from its instructions. The code is
 * untrusted: time and memory grow in proportion to its size.
 */
#pragma once

#include "binary/flow/code_outline.h"
#include "binary/flow/frame_state.h"

struct frame_flow;

/*
 * Analyses what code_outline_undescribed() gives; nothing, in a file that is not for x86-64 or
 * arm64. The result outlives the arguments.
 */
struct frame_flow *frame_flow_create(const struct elf_file *file, const struct cfi *cfi);
void frame_flow_destroy(struct frame_flow *flow);
DEFINE_AUTO(frame_flow)

/* Instructions in a row that have the same frame. */
struct frame_run {
	struct code_range range;
	enum {
		RUN_KNOWN,
		RUN_UNKNOWN,
		RUN_PADDING,   /* never runs */
		RUN_SIGRETURN, /* the trampoline that a signal handler returns to */
	} kind;
	const struct frame_state *state; /* for RUN_KNOWN, until the visitor returns */
};

typedef void frame_run_visitor(void *context, const struct frame_run *run);

/* Visits all of the code, in order of address. */
void frame_flow_visit(const struct frame_flow *flow, frame_run_visitor *visit, void *context);

/*
 * The function around an address; a part of it that lies elsewhere counts as one of its own, as it
 * does in CFI. Empty if the address is not known to be in any.
 */
struct code_range frame_flow_function_at(const struct frame_flow *flow, uint64_t address);
