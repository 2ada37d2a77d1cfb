#include "binary/unwind/coroutines.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define MOV_RBX_TO_RSP "\x48\x89\xdc"
#define CLEAR_RDI_AND_CALL "\x48\x31\xff\xe8"
#define HLT 0xf4
#define EXIT_STUB_BYTES 9
#define SWAP_STACKS "\x48\x89\xe0\x48\x89\xfc" /* mov %rsp, %rax; mov %rdi, %rsp */
#define MOVE_RSP "\x48\x8d\x64\x24"	       /* lea, before its one byte of offset */
#define MOVE_RSP_BYTES 5
#define STORE_RBP "\x48\x89\x6c\x24"
#define JUMP_TO_R8 "\x41\xff\xe0"
#define R8 8
/* How far the ends of a switch can be from its middle. */
#define SWITCH_REACH 120

#define SIZE_OF(text) (sizeof(text) - 1)
#define FIND(from, to, text) ((const uint8_t *)memmem(from, (to) - (from), text, SIZE_OF(text)))

static bool skip(struct cursor *code, const char *text)
{
	struct cursor ahead = *code;
	const void *bytes = cursor_take(&ahead, strlen(text));

	if (!bytes || memcmp(bytes, text, strlen(text)) != 0)
		return false;
	*code = ahead;
	return true;
}

bool coroutine_code_ends_context(struct cursor code)
{
	skip(&code, ENDBR64);
	return skip(&code, MOV_RBX_TO_RSP);
}

struct chunk {
	struct unwind_builder *builder;
	const uint8_t *start, *end;
	uint64_t address;
};

static uint64_t address_of(const struct chunk *chunk, const uint8_t *at)
{
	return chunk->address + (at - chunk->start);
}

/* make_fcontext ends with the stub: _exit(0), and a halt. */
static void describe_exit(const struct chunk *chunk, const uint8_t *at)
{
	const size_t mark = SIZE_OF(ENDBR64);

	if (chunk->end - at < EXIT_STUB_BYTES || at[EXIT_STUB_BYTES - 1] != HLT ||
	    (size_t)(at - chunk->start) <= mark)
		return;
	coroutines_add_root(chunk->builder,
			    address_of(chunk, memcmp(at - mark, ENDBR64, mark) ? at : at - mark),
			    address_of(chunk, at + EXIT_STUB_BYTES));
}

static void add(const struct chunk *chunk, const uint8_t *start, const uint8_t *end,
		struct unwind_rule rule)
{
	unwind_builder_add(chunk->builder, address_of(chunk, start), address_of(chunk, end), rule);
}

/*
 * jump_fcontext and ontop_fcontext save registers in a frame, take the other stack, and restore
 * them from a frame of the same shape. From there on, the caller is the coroutine that resumes.
 */
static void describe_switch(const struct chunk *chunk, const uint8_t *middle)
{
	const uint8_t *first = middle - MIN(middle - chunk->start, SWITCH_REACH);
	const uint8_t *last = middle + MIN(chunk->end - middle, SWITCH_REACH);
	const uint8_t *opening = NULL, *closing = FIND(middle, last, MOVE_RSP);
	const uint8_t *jump = closing ? FIND(closing, last, JUMP_TO_R8) : NULL;

	for (const uint8_t *at = first; (at = FIND(at, middle, MOVE_RSP)); at++)
		opening = at;
	if (!opening || !jump || !FIND(opening, middle, STORE_RBP))
		return;

	int32_t depth = 0x100 - opening[SIZE_OF(MOVE_RSP)], popped = closing[SIZE_OF(MOVE_RSP)];
	struct unwind_rule restoring = unwind_rule_at_depth(depth),
			   leaving = unwind_rule_at_depth(0);
	const int16_t saved[UNWIND_SAVED_COUNT] = { -16, -24, -56, -48, -40, -32 };

	if (popped != depth && popped != depth + 8)
		return;
	memcpy(restoring.saved, saved, sizeof(saved));
	restoring.saved_mask = (1 << UNWIND_SAVED_COUNT) - 1;
	if (popped != depth) {
		leaving.cfa_offset = 0;
		leaving.flags = UNWIND_RETURN_IN_REGISTER;
		leaving.return_offset = R8;
	}
	add(chunk, opening, opening + MOVE_RSP_BYTES, unwind_rule_at_depth(0));
	add(chunk, opening + MOVE_RSP_BYTES, middle + SIZE_OF(SWAP_STACKS),
	    unwind_rule_at_depth(depth));
	add(chunk, middle + SIZE_OF(SWAP_STACKS), closing + MOVE_RSP_BYTES, restoring);
	add(chunk, closing + MOVE_RSP_BYTES, jump + SIZE_OF(JUMP_TO_R8), leaving);
}

void coroutine_code_describe(struct unwind_builder *builder, const uint8_t *code, size_t size,
			     uint64_t address)
{
	const struct chunk chunk = { builder, code, code + size, address };

	for (const uint8_t *at = code; (at = FIND(at, chunk.end, CLEAR_RDI_AND_CALL)); at++)
		describe_exit(&chunk, at);
	for (const uint8_t *at = code; (at = FIND(at, chunk.end, SWAP_STACKS)); at++)
		describe_switch(&chunk, at);
}
