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

#define IS_LDR_X6_FROM_X4(word) (((word)&0xffc003ffU) == 0xf9400086U)
#define IS_STR_X3_TO_X28(word) (((word)&0xffc003ffU) == 0xf9000383U)
#define OFFSET_OF_ACCESS(word) (((word) >> 10 & 0xfff) * 8)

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

/* systemstack loads m.curg, and morestack stores its caller's link register in g.sched.lr. */
void go_frames_learn(struct go_unwinder *unwinder, struct cursor code, enum go_role role)
{
	while (code.left >= INSTRUCTION_BYTES) {
		uint32_t word = cursor_u32(&code);

		if (role == GO_BORROWS_SYSTEM_STACK && IS_LDR_X6_FROM_X4(word))
			unwinder->goroutine_offset = OFFSET_OF_ACCESS(word);
		else if (role == GO_GROWS_STACK && IS_STR_X3_TO_X28(word))
			unwinder->link_offset = OFFSET_OF_ACCESS(word);
	}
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

		const uint64_t borders[] = { run.start, body, last, run.end };
		const struct unwind_rule rules[] = { rule_at_depth(run.value, true, role),
						     rule_of_body(run.value, role),
						     rule_at_depth(run.value, false, role) };

		for (size_t i = 0; i < ARRAY_SIZE(rules); i++)
			unwind_builder_add(builder, borders[i], borders[i + 1],
					   go_unwinder_adapt(unwinder, rules[i], role));
	}
}
