#include "binary/elf/dwarf_expression.h"

#include <dwarf.h>

#define MAX_STACK 32
#define MAX_OPERATIONS 256

struct evaluation {
	const struct dwarf_frame_access *frame;
	struct cursor whole;
	struct cursor code;
	uint64_t stack[MAX_STACK];
	size_t height;
	bool failed;
};

static void push(struct evaluation *run, uint64_t value)
{
	if (run->height == MAX_STACK)
		run->failed = true;
	else
		run->stack[run->height++] = value;
}

static uint64_t peek(struct evaluation *run, size_t below_top)
{
	run->failed |= below_top >= run->height;
	return run->failed ? 0 : run->stack[run->height - 1 - below_top];
}

static uint64_t pop(struct evaluation *run)
{
	uint64_t value = peek(run, 0);

	run->height -= !run->failed;
	return value;
}

static void push_register(struct evaluation *run, uint64_t number)
{
	uint64_t value = 0;

	run->failed |= !run->frame->read_register(run->frame->context, number, &value);
	push(run, value + cursor_sleb128(&run->code));
}

static void dereference(struct evaluation *run, uint8_t size)
{
	uint64_t value = 0;

	run->failed |= !run->frame->read_memory(run->frame->context, pop(run), &value);
	push(run, size < 8 ? value & ((UINT64_C(1) << size * 8) - 1) : value);
}

static void jump(struct evaluation *run, bool taken)
{
	int16_t distance = (int16_t)cursor_u16(&run->code);

	if (taken && !run->code.failed)
		run->code = cursor_at(run->whole, run->whole.left - run->code.left + distance);
}

/* Moves the top entry down to be the `count`th. */
static void sink(struct evaluation *run, size_t count)
{
	uint64_t top = peek(run, 0);

	peek(run, count - 1);
	if (run->failed)
		return;

	uint64_t *base = &run->stack[run->height - count];

	memmove(base + 1, base, (count - 1) * sizeof(*base));
	*base = top;
}

static uint64_t combine(struct evaluation *run, uint8_t opcode, uint64_t a, uint64_t b)
{
	switch (opcode) {
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
		run->failed |= !b;
		return !b || b == UINT64_MAX ? -a : (uint64_t)((int64_t)a / (int64_t)b);
	case DW_OP_mod:
		run->failed |= !b;
		return b ? a % b : 0;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return (int64_t)a >> MIN(b, 63);
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return (int64_t)a < (int64_t)b;
	case DW_OP_le:
		return (int64_t)a <= (int64_t)b;
	case DW_OP_gt:
		return (int64_t)a > (int64_t)b;
	case DW_OP_ge:
		return (int64_t)a >= (int64_t)b;
	default:
		run->failed = true;
		return 0;
	}
}

/* DW_OP_const1u to DW_OP_const8s: unsigned then signed, at each size. */
static uint64_t read_constant(struct cursor *code, uint8_t opcode)
{
	unsigned int size = 1U << (opcode - DW_OP_const1u) / 2;
	unsigned int spare_bits = 64 - size * 8;
	uint64_t value = cursor_unsigned(code, size);

	if ((opcode - DW_OP_const1u) % 2)
		return (int64_t)(value << spare_bits) >> spare_bits;
	return value;
}

static void run_operation(struct evaluation *run, uint8_t opcode)
{
	uint64_t top;

	switch (opcode) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(run, opcode - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_const8s:
		return push(run, read_constant(&run->code, opcode));
	case DW_OP_constu:
	case DW_OP_consts:
		return push(run, cursor_leb128(&run->code, opcode == DW_OP_consts));
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(run, opcode - DW_OP_breg0);
	case DW_OP_bregx:
		return push_register(run, cursor_uleb128(&run->code));
	case DW_OP_deref:
		return dereference(run, 8);
	case DW_OP_deref_size:
		return dereference(run, cursor_u8(&run->code));
	case DW_OP_dup:
	case DW_OP_over:
		return push(run, peek(run, opcode == DW_OP_over));
	case DW_OP_pick:
		return push(run, peek(run, cursor_u8(&run->code)));
	case DW_OP_drop:
		return (void)pop(run);
	case DW_OP_swap:
		return sink(run, 2);
	case DW_OP_rot:
		return sink(run, 3);
	case DW_OP_abs:
		top = pop(run);
		return push(run, (int64_t)top < 0 ? -top : top);
	case DW_OP_neg:
		return push(run, -pop(run));
	case DW_OP_not:
		return push(run, ~pop(run));
	case DW_OP_plus_uconst:
		return push(run, pop(run) + cursor_uleb128(&run->code));
	case DW_OP_skip:
		return jump(run, true);
	case DW_OP_bra:
		return jump(run, pop(run));
	case DW_OP_nop:
		return;
	default:
		top = pop(run);
		return push(run, combine(run, opcode, pop(run), top));
	}
}

bool dwarf_expression_evaluate(struct cfi_expression expression, const uint64_t *initial,
			       const struct dwarf_frame_access *frame, uint64_t *result)
{
	struct cursor code = cursor_over(expression.bytes, expression.size);
	struct evaluation run = { .frame = frame, .whole = code, .code = code };

	if (initial)
		push(&run, *initial);
	for (int done = 0; run.code.left && !run.failed; done++) {
		if (done == MAX_OPERATIONS)
			return false;
		run_operation(&run, cursor_u8(&run.code));
	}
	*result = pop(&run);
	return !run.failed && !run.code.failed;
}
