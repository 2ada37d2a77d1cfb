#include "binary/unwind/general_row.h"

#define MAX_GENERAL_ROWS 4096
#define MAX_EXPRESSION_BYTES 1024

static bool keep_expression(struct unwind_table *table, struct cfi_expression from,
			    struct cfi_expression *to)
{
	if (from.size > MAX_EXPRESSION_BYTES)
		return false;
	if (from.bytes)
		to->bytes = interner_key(&table->expressions,
					 interner_add(&table->expressions, from.bytes, from.size));
	to->size = from.size;
	return true;
}

/* Copies field by field, so that the padding is zero and equal rows are kept once. */
bool general_row_keep(struct unwind_table *table, const struct cfi_row *row, int32_t *id)
{
	struct cfi_row copy;

	memset(&copy, 0, sizeof(copy));
	copy.cfa_register = row->cfa_register;
	copy.cfa_offset = row->cfa_offset;
	if (interner_count(&table->general_rows) == MAX_GENERAL_ROWS ||
	    !keep_expression(table, row->cfa_expression, &copy.cfa_expression))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(row->registers); i++) {
		copy.registers[i].kind = row->registers[i].kind;
		copy.registers[i].operand = row->registers[i].operand;
		if (!keep_expression(table, row->registers[i].expression,
				     &copy.registers[i].expression))
			return false;
	}
	*id = interner_add(&table->general_rows, &copy, sizeof(copy));
	return true;
}
