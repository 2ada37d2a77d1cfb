/*
 * A Go frame has its return address at the stack pointer, and the caller's frame pointer just below
 * that. Code with no frame has both in their registers.
 */
#include "binary/unwind/go_frames.h"

#include "binary/elf/aarch64/encoding.h"

/* Once the stack pointer has moved, one instruction saves the frame pointer and one sets it. */
#define PROLOGUE_BYTES (2 * INSTRUCTION_BYTES)
/* An injected call makes room for the interrupted code's link register. */
#define INJECTED_BYTES 16

static struct unwind_rule rule_at_depth(int32_t depth, bool in_prologue, enum go_role role)
{
	struct unwind_rule rule = unwind_rule_at_depth(depth);

	if (role == GO_INJECTED) {
		rule.cfa_offset += INJECTED_BYTES;
		rule.operand = -INJECTED_BYTES;
		rule.flags |= UNWIND_INTERRUPTS | UNWIND_SAVES_LINK;
	}
	if (!depth)
		return rule;
	rule.flags &= ~UNWIND_RETURN_IN_REGISTER;
	rule.return_offset = -rule.cfa_offset;
	if (in_prologue)
		return rule;
	rule.saved_mask = 1;
	if (rule.return_offset - 8 >= INT16_MIN)
		rule.saved[0] = (int16_t)(rule.return_offset - 8);
	else
		rule.saved_by_frame_mask = 1;
	return rule;
}

static struct unwind_rule rule_of_body(int32_t depth, enum go_role role)
{
	if (role == GO_SWITCHES_STACK && depth)
		return (struct unwind_rule){ .kind = UNWIND_GUESS, .flags = UNWIND_SWITCHES_STACK };
	return rule_at_depth(depth, false, role);
}

void go_frames_describe(struct go_unwinder *unwinder, struct go_values run, enum go_role role)
{
	struct unwind_builder *builder = unwinder->builder;
	bool has_had_frame = false;

	while (go_unwinder_next_run(unwinder, &run)) {
		uint64_t body =
			has_had_frame ? run.start : MIN(run.start + PROLOGUE_BYTES, run.end);
		/* An epilogue restores the frame pointer, and then moves the stack pointer. */
		uint64_t last = MAX(body, run.end - INSTRUCTION_BYTES);

		has_had_frame |= run.value;
		if (role == GO_ENDS_STACK) {
			unwind_builder_add(builder, run.start, run.end,
					   (struct unwind_rule){ .kind = UNWIND_ENTRY });
			continue;
		}
		unwind_builder_add(builder, run.start, body, rule_at_depth(run.value, true, role));
		unwind_builder_add(builder, body, last, rule_of_body(run.value, role));
		unwind_builder_add(builder, last, run.end, rule_at_depth(run.value, false, role));
	}
}
