/*
 * A header, the units, and then each general row. A row has pointers, so it goes as numbers, with
 * the bytes of each expression after its size.
 */
#include "binary/tables/table_transfer.h"

#include "binary/unwind/general_row.h"

#define NO_EXPRESSION UINT64_MAX

struct transfer_header {
	struct unwind_extent extent;
	uint32_t unit_count;
	uint32_t general_row_count;
};

static void write_number(uint64_t number, FILE *out)
{
	fwrite(&number, sizeof(number), 1, out);
}

static void write_expression(struct cfi_expression expression, FILE *out)
{
	write_number(expression.bytes ? expression.size : NO_EXPRESSION, out);
	if (expression.bytes)
		fwrite(expression.bytes, 1, expression.size, out);
}

static void write_row(const struct cfi_row *row, FILE *out)
{
	write_number(row->cfa_register, out);
	write_number(row->cfa_offset, out);
	write_expression(row->cfa_expression, out);
	for (size_t i = 0; i < ARRAY_SIZE(row->registers); i++) {
		write_number(row->registers[i].kind, out);
		write_number(row->registers[i].operand, out);
		write_expression(row->registers[i].expression, out);
	}
}

void table_transfer_write(const struct unwind_table *table, FILE *out)
{
	struct transfer_header header = { table->extent, table->unit_count,
					  interner_count(&table->general_rows) };

	fwrite(&header, sizeof(header), 1, out);
	fwrite(table->units, sizeof(*table->units), table->unit_count, out);
	for (uint32_t i = 0; i < header.general_row_count; i++)
		write_row(interner_key(&table->general_rows, i), out);
}

static struct cfi_expression read_expression(struct cursor *in)
{
	uint64_t size = cursor_u64(in);
	const uint8_t *bytes = size == NO_EXPRESSION ? NULL : cursor_take(in, size);

	return (struct cfi_expression){ bytes, bytes ? size : 0 };
}

/* Rules refer to rows by number, so each row must be a new one. */
static bool read_row(struct cursor *in, struct unwind_table *table, uint32_t number)
{
	struct cfi_row row = {};
	int32_t id;

	row.cfa_register = cursor_u64(in);
	row.cfa_offset = (int64_t)cursor_u64(in);
	row.cfa_expression = read_expression(in);
	for (size_t i = 0; i < ARRAY_SIZE(row.registers); i++) {
		uint64_t kind = cursor_u64(in);

		if (kind > CFI_IS_EXPRESSION)
			return false;
		row.registers[i].kind = kind;
		row.registers[i].operand = (int64_t)cursor_u64(in);
		row.registers[i].expression = read_expression(in);
	}
	return !in->failed && general_row_keep(table, &row, &id) && (uint32_t)id == number;
}

static bool rule_is_sound(const struct unwind_table *table, const struct unwind_rule *rule)
{
	return rule->kind <= UNWIND_GENERAL && rule->cfa_register < UNWIND_SAMPLED_COUNT &&
	       rule->index_register < UNWIND_SAMPLED_COUNT &&
	       !(rule->saved_by_frame_mask & ~rule->saved_mask) &&
	       (!(rule->flags & UNWIND_RETURN_IN_REGISTER) ||
		(uint32_t)rule->return_offset < UNWIND_REGISTER_COUNT) &&
	       (rule->kind != UNWIND_GENERAL ||
		(uint32_t)rule->operand < interner_count(&table->general_rows));
}

/* A page's rows start at its first byte, are in order, and each names a rule. */
static bool page_is_sound(const uint32_t *rows, size_t count, size_t first_rule, size_t end)
{
	bool is_sound = !(rows[0] & UNWIND_PAGE_MASK);

	for (size_t i = 0; i < count; i++) {
		size_t unit = rows[i] >> UNWIND_PAGE_BITS;

		is_sound &= unit >= first_rule && unit < end &&
			    (!i || (rows[i] & UNWIND_PAGE_MASK) > (rows[i - 1] & UNWIND_PAGE_MASK));
	}
	return is_sound;
}

static bool table_is_sound(const struct unwind_table *table)
{
	const uint32_t *words = (const uint32_t *)table->units;
	size_t pages = table->extent.page_count;

	if (pages >= table->unit_count * UNWIND_UNIT_WORDS || words[0] != pages + 1)
		return false;

	size_t first_rule = howmany((size_t)words[pages], UNWIND_UNIT_WORDS);

	if (first_rule >= table->unit_count)
		return false;
	for (size_t page = 0; page < pages; page++) {
		if (words[page] >= words[page + 1] || words[page + 1] > words[pages] ||
		    !page_is_sound(&words[words[page]], words[page + 1] - words[page], first_rule,
				   table->unit_count))
			return false;
	}
	for (size_t unit = first_rule; unit < table->unit_count; unit++) {
		if (!rule_is_sound(table, &table->units[unit].rule))
			return false;
	}
	return true;
}

static bool read_rows(FILE *in, size_t size, uint32_t count, struct unwind_table *table)
{
	AUTO_FREE void *bytes = xcalloc(size + 1, 1);
	struct cursor rows = cursor_over(bytes, fread(bytes, 1, size, in));

	for (uint32_t i = 0; i < count; i++) {
		if (!read_row(&rows, table, i))
			return false;
	}
	return !rows.left;
}

struct unwind_table *table_transfer_read(FILE *in, uint64_t size)
{
	AUTO(unwind_table) table = xcalloc(1, sizeof(*table));
	struct transfer_header header;

	if (size > TABLE_TRANSFER_MOST_BYTES || fread(&header, sizeof(header), 1, in) != 1)
		return NULL;

	uint64_t rows_start = sizeof(header) + (uint64_t)header.unit_count * sizeof(*table->units);

	if (!header.unit_count || rows_start > size)
		return NULL;
	table->extent = header.extent;
	table->unit_count = header.unit_count;
	table->units = xreallocarray(NULL, table->unit_count, sizeof(*table->units));
	if (fread(table->units, sizeof(*table->units), table->unit_count, in) !=
		    table->unit_count ||
	    !read_rows(in, size - rows_start, header.general_row_count, table) ||
	    !table_is_sound(table))
		return NULL;
	return TAKE(table);
}
