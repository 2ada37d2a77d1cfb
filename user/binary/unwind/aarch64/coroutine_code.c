#include "binary/elf/aarch64/encoding.h"
#include "binary/unwind/coroutines.h"

#define IS_HINT(word) (((word)&0xfffff01fU) == 0xd503201fU) /* nop or bti */
#define MOV_X0_X19 0xaa1303e0U
#define IS_CBNZ_X0(word) (((word)&0xff00001fU) == 0xb5000000U)
#define ADR_X1_3_AHEAD 0x10000061U
#define STORE_X1_AS_LINK 0xf9004c01U /* str x1, [x0, 0x98] */
#define RETURN_TO_LINK 0xd65f03c0U
#define OPEN_SWITCH_FRAME 0xd102c3ffU /* sub sp, sp, SWITCH_FRAME_BYTES */
#define CLOSE_SWITCH_FRAME 0x9102c3ffU
#define MOV_SP_X0 0x9100001fU
#define SWITCH_FRAME_BYTES 0xb0
#define MAX_SWITCH_INSTRUCTIONS 40

bool coroutine_code_ends_context(struct cursor code)
{
	uint32_t first = cursor_u32(&code);

	if (IS_HINT(first))
		first = cursor_u32(&code);
	return first == MOV_X0_X19 && IS_CBNZ_X0(cursor_u32(&code)) &&
	       code.left <= 2 * INSTRUCTION_BYTES;
}

/* make_fcontext ends by storing the stub's address as the link register. The stub follows. */
static void describe_exit(struct unwind_builder *builder, struct cursor code, uint64_t address)
{
	if (cursor_u32(&code) == STORE_X1_AS_LINK && cursor_u32(&code) == RETURN_TO_LINK)
		coroutines_add_root(builder, address + 2 * INSTRUCTION_BYTES,
				    address + 4 * INSTRUCTION_BYTES);
}

/*
 * jump_fcontext and ontop_fcontext save registers in a frame, take the other stack, and restore
 * them from a frame of the same shape. From there on, the caller is the coroutine that resumes.
 */
static void describe_switch(struct unwind_builder *builder, struct cursor code, uint64_t body)
{
	const struct unwind_rule restoring = {
		.kind = UNWIND_PLAIN,
		.cfa_register = UNWIND_STACK_POINTER,
		.cfa_offset = SWITCH_FRAME_BYTES,
		.return_offset = -0x18,
		.saved = { -0x20, -0x70, -0x68, -0x60, -0x58, -0x50 },
		.saved_mask = (1 << UNWIND_SAVED_COUNT) - 1,
	};
	uint64_t switched = 0, next = body;

	for (int i = 0; i < MAX_SWITCH_INSTRUCTIONS; i++) {
		uint32_t word = cursor_u32(&code);

		next += INSTRUCTION_BYTES;
		if (word == MOV_SP_X0)
			switched = next;
		if (word != CLOSE_SWITCH_FRAME)
			continue;
		if (!switched || !IS_REGISTER_BRANCH(cursor_u32(&code)))
			return;
		unwind_builder_add(builder, body - INSTRUCTION_BYTES, body,
				   unwind_rule_at_depth(0));
		unwind_builder_add(builder, body, switched,
				   unwind_rule_at_depth(SWITCH_FRAME_BYTES));
		unwind_builder_add(builder, switched, next, restoring);
		unwind_builder_add(builder, next, next + INSTRUCTION_BYTES,
				   unwind_rule_at_depth(0));
		return;
	}
}

void coroutine_code_describe(struct unwind_builder *builder, const uint8_t *code, size_t size,
			     uint64_t address)
{
	for (struct cursor rest = cursor_over(code, size); rest.left >= INSTRUCTION_BYTES;) {
		uint32_t word = cursor_u32(&rest);

		address += INSTRUCTION_BYTES;
		if (word == ADR_X1_3_AHEAD)
			describe_exit(builder, rest, address);
		else if (word == OPEN_SWITCH_FRAME)
			describe_switch(builder, rest, address);
	}
}
