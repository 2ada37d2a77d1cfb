#include "binary/unwind/cfi_rule.h"

#include <dwarf.h>

static bool accept(struct cursor *expression, uint8_t opcode)
{
	return cursor_starts_with(*expression, &opcode, 1) && cursor_take(expression, 1);
}

static bool accept_register(struct cursor *expression, uint8_t *number, int32_t *offset)
{
	struct cursor rest = *expression;
	uint8_t found = cursor_u8(&rest) - DW_OP_breg0;
	int64_t operand = cursor_sleb128(&rest);

	if (rest.failed || found >= UNWIND_SAMPLED_COUNT || operand != (int32_t)operand)
		return false;
	*expression = rest;
	*number = found;
	*offset = operand;
	return true;
}

/* The shapes that realigned stacks and OpenSSL's assembly use. */
static bool match_cfa_expression(struct cfi_expression bytes, struct unwind_rule *rule)
{
	struct cursor expression = cursor_over(bytes.bytes, bytes.size);
	int32_t index_offset;

	if (!accept_register(&expression, &rule->cfa_register, &rule->cfa_offset))
		return false;
	if (!expression.left)
		return true;
	if (accept_register(&expression, &rule->index_register, &index_offset)) {
		if (index_offset || !accept(&expression, DW_OP_lit8) ||
		    !accept(&expression, DW_OP_mul) || !accept(&expression, DW_OP_plus))
			return false;
		rule->flags |= UNWIND_INDEXED;
	}
	if (!accept(&expression, DW_OP_deref))
		return false;

	uint64_t addend = accept(&expression, DW_OP_plus_uconst) ? cursor_uleb128(&expression) : 0;

	rule->kind = UNWIND_INDIRECT;
	rule->operand = (int32_t)addend;
	return !expression.left && !expression.failed && addend <= INT32_MAX;
}

static bool match_cfa(const struct cfi_row *row, struct unwind_rule *rule)
{
	if (row->cfa_expression.bytes)
		return match_cfa_expression(row->cfa_expression, rule);
	rule->cfa_register = row->cfa_register;
	rule->cfa_offset = (int32_t)row->cfa_offset;
	return row->cfa_register < UNWIND_SAMPLED_COUNT && rule->cfa_offset == row->cfa_offset;
}

static bool match_return(const struct cfi_recovery *recovery, struct unwind_rule *rule)
{
	int64_t operand =
		recovery->kind == CFI_UNCHANGED ? UNWIND_RETURN_ADDRESS : recovery->operand;

	rule->return_offset = (int32_t)operand;
	if (recovery->kind == CFI_AT_OFFSET)
		return rule->return_offset == operand;
	rule->flags |= UNWIND_RETURN_IN_REGISTER;
	return (recovery->kind == CFI_UNCHANGED || recovery->kind == CFI_IN_REGISTER) &&
	       (uint64_t)operand < UNWIND_REGISTER_COUNT;
}

/* Whether the register is saved at `base` + `offset`, as an expression. */
static bool is_saved_from(const struct cfi_recovery *recovery, uint8_t base, int32_t *offset)
{
	struct cursor bytes = cursor_over(recovery->expression.bytes, recovery->expression.size);
	uint8_t number;

	return recovery->kind == CFI_AT_EXPRESSION && accept_register(&bytes, &number, offset) &&
	       number == base && !bytes.left;
}

static bool match_saved(const struct cfi_recovery *recovery, int slot, struct unwind_rule *rule)
{
	int64_t offset = recovery->operand;
	int32_t from_frame;

	if (recovery->kind == CFI_UNCHANGED)
		return true;
	if (recovery->kind != CFI_AT_OFFSET) {
		if (!is_saved_from(recovery, UNWIND_FRAME_POINTER, &from_frame))
			return false;
		offset = from_frame;
		rule->saved_by_frame_mask |= 1U << slot;
	}
	rule->saved_mask |= 1U << slot;
	rule->saved[slot] = (int16_t)offset;
	return rule->saved[slot] == offset;
}

static bool match_row(const struct cfi_row *row, struct unwind_rule *rule)
{
	static const uint8_t saved[] = UNWIND_SAVED_REGISTERS;
	const struct cfi_recovery *stack = &row->registers[UNWIND_STACK_POINTER];

	if (stack->kind != CFI_UNCHANGED && (stack->kind != CFI_IS_OFFSET || stack->operand))
		return false;
	for (int slot = 0; slot < UNWIND_SAVED_COUNT; slot++) {
		if (!match_saved(&row->registers[saved[slot]], slot, rule))
			return false;
	}
	return match_cfa(row, rule) && match_return(&row->registers[UNWIND_RETURN_ADDRESS], rule);
}

/*
 * Where calls push nothing, no return address lies above the CFA. But glibc's CFI for lazy binding
 * on arm64 forgets that the PLT has pushed it and another register.
 */
static void include_return_address(struct unwind_rule *rule)
{
	const int pushed = 16;

	if (rule->kind != UNWIND_PLAIN || (rule->flags & UNWIND_RETURN_IN_REGISTER) ||
	    rule->return_offset != 8 || rule->saved_by_frame_mask ||
	    rule->cfa_offset > INT32_MAX - pushed)
		return;
	rule->cfa_offset += pushed;
	rule->return_offset -= pushed;
	for (int slot = 0; slot < UNWIND_SAVED_COUNT; slot++)
		rule->saved[slot] =
			(int16_t)(rule->saved[slot] - pushed * (rule->saved_mask >> slot & 1));
}

void cfi_row_to_rule(const struct cfi_row *row, struct unwind_rule *rule)
{
	const struct cfi_recovery *pc = &row->registers[UNWIND_RETURN_ADDRESS];
	uint8_t flags = row->signal_frame ? UNWIND_INTERRUPTS : 0;
	int32_t offset;

	*rule = (struct unwind_rule){ .kind = UNWIND_PLAIN, .flags = flags };
	if (pc->kind == CFI_UNDEFINED)
		*rule = (struct unwind_rule){ .kind = UNWIND_ENTRY };
	else if (row->signal_frame && is_saved_from(pc, UNWIND_STACK_POINTER, &offset) &&
		 offset == UNWIND_SIGNAL_PC)
		*rule = (struct unwind_rule){ .kind = UNWIND_SIGNAL };
	else if (!match_row(row, rule))
		*rule = (struct unwind_rule){ .kind = UNWIND_GENERAL, .flags = flags };
	else if (UNWIND_HAS_LINK_REGISTER)
		include_return_address(rule);
}
