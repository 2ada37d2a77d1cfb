#include "binary/elf/go_table.h"

#define MAX_STRING_BYTES 65536
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

static uint32_t u32_at(struct cursor bytes, uint64_t index)
{
	bytes = cursor_at(bytes, index * sizeof(uint32_t));
	return cursor_u32(&bytes);
}

static size_t word_size(const struct go_table *table)
{
	return table->format == GO_1_16 ? 8 : 4;
}

static uint64_t word_at(const struct go_table *table, struct cursor bytes, uint64_t index)
{
	bytes = cursor_at(bytes, index * word_size(table));
	return cursor_unsigned(&bytes, word_size(table));
}

/* Strings lie end to end, so an offset into the middle of one is a misreading. */
static const char *string_at(struct cursor strings, uint32_t offset)
{
	struct cursor text = cursor_at(strings, offset ? offset - 1 : 0);

	if (offset && cursor_u8(&text))
		return NULL;
	text.left = MIN(text.left, MAX_STRING_BYTES);
	return cursor_string(&text);
}

const char *go_table_name(const struct go_table *table, uint32_t offset)
{
	return string_at(table->names, offset);
}

bool go_table_name_is(const struct go_table *table, uint32_t offset, const char *name)
{
	return cursor_starts_with(cursor_at(table->names, offset), name, strlen(name) + 1);
}

const char *go_table_path(const struct go_table *table, const struct go_function *function,
			  int32_t file)
{
	struct cursor entry =
		cursor_at(table->units, ((uint64_t)function->unit + (uint32_t)file) * 4);
	uint32_t offset = cursor_u32(&entry);

	return entry.failed ? NULL : string_at(table->paths, offset);
}

/* The table starts with a pair for each function and one for the end: entry, record's offset. */
static uint64_t entry_of(const struct go_table *table, uint64_t index)
{
	return table->text + word_at(table, table->functions, 2 * index);
}

/* `tail` is a record's pcdata and funcdata. Returns 0 for a function with nothing inlined. */
static uint64_t inline_tree_of(const struct go_table *table, struct cursor tail,
			       uint64_t pcdata_count)
{
	/* Pointers are aligned, and the record's fixed part is 44 bytes. */
	uint64_t padding = table->format == GO_1_16 && pcdata_count % 2 == 0;
	uint64_t tree = word_at(table, cursor_at(tail, (pcdata_count + padding) * sizeof(uint32_t)),
				FUNCDATA_INLINE_TREE);

	return tree == UINT32_MAX ? 0 : table->funcdata + tree;
}

bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function)
{
	struct cursor record = cursor_at(table->functions,
					 word_at(table, table->functions, 2 * (uint64_t)index + 1));
	uint64_t start = cursor_unsigned(&record, word_size(table));

	*function = (struct go_function){ .start = table->text + start,
					  .end = entry_of(table, index + UINT64_C(1)) };
	function->name = cursor_u32(&record);
	cursor_take(&record, 8); /* the arguments' size; deferreturn */
	function->frame_sizes = cursor_u32(&record);
	function->files = cursor_u32(&record);
	function->lines = cursor_u32(&record);

	uint64_t pcdata_count = cursor_u32(&record);

	function->unit = cursor_u32(&record);
	cursor_take(&record, table->format >= GO_1_20 ? 5 : 1); /* the first line; the kind */
	function->flags = cursor_u8(&record);
	cursor_u8(&record);

	uint8_t funcdata_count = cursor_u8(&record);

	if (pcdata_count > PCDATA_INLINE_INDEX && funcdata_count > FUNCDATA_INLINE_TREE)
		function->inline_tree = inline_tree_of(table, record, pcdata_count);
	if (function->inline_tree)
		function->inline_indexes = u32_at(record, PCDATA_INLINE_INDEX);
	return !record.failed && function->start == entry_of(table, index) &&
	       function->start < function->end;
}

bool go_table_function_at(const struct go_table *table, uint64_t address,
			  struct go_function *function)
{
	uint32_t low = 0, high = table->function_count;

	while (low < high) {
		uint32_t middle = low + (high - low) / 2;

		if (entry_of(table, middle) <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low && go_table_function(table, low - 1, function) && address < function->end;
}

struct go_values go_values_of(const struct go_table *table, const struct go_function *function,
			      uint32_t offset)
{
	return (struct go_values){
		.end = function->start,
		.value = -1,
		.bytes = cursor_at(table->values, offset ?: UINT64_MAX),
		.limit = function->end,
		.instruction_size = table->instruction_size,
	};
}

/* A run is a zigzag change of value and a length. No change ends the table, except at first. */
bool go_values_next(struct go_values *values)
{
	uint32_t change = cursor_uleb128(&values->bytes);
	uint64_t length =
		(uint64_t)(uint32_t)cursor_uleb128(&values->bytes) * values->instruction_size;

	if ((!change && values->started) || !length || values->end >= values->limit)
		return false;
	values->started = true;
	values->value = (int32_t)((uint32_t)values->value + ((change >> 1) ^ -(change & 1)));
	values->start = values->end;
	values->end += MIN(length, values->limit - values->end);
	return true;
}
