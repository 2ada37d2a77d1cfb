/*
 * Where the table lies, and whether it has a section, depends on the Go version, the build mode
 * and the linker. The runtime's `moduledata` always points to it, so we look for that.
 */
#include "binary/go_table.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define MAX_DATA_BYTES (256UL << 20)
#define MAX_HEADER_BYTES 256
#define MAX_CANDIDATES 4096
#define MAX_STRING_BYTES 65536
#define PCDATA_INLINE_INDEX 2
#define FUNCDATA_INLINE_TREE 3

/* Words of moduledata. A slice is three: address, length and capacity. */
enum {
	MODULE_HEADER = 0,
	MODULE_NAMES = 1,
	MODULE_UNITS = 4,
	MODULE_PATHS = 7,
	MODULE_VALUES = 10,
	MODULE_FUNCTIONS = 13,
	MODULE_TEXT = 22,
	MODULE_FUNCDATA_1_18 = 38,
	MODULE_FUNCDATA_1_20 = 40,
	MODULE_WORDS,
};

static struct cursor slice(const struct elf_file *file, const uint64_t *words, size_t item_size)
{
	return elf_file_loaded_bytes(file, words[0], words[1] * item_size);
}

static bool read_module(const struct elf_file *file, const uint64_t *module, struct go_table *table)
{
	uint8_t bytes[16];
	struct cursor header = elf_file_read(file, module[MODULE_HEADER], bytes, sizeof(bytes));
	uint32_t magic = cursor_u32(&header);
	uint16_t padding = cursor_u16(&header);
	uint8_t instruction_size = cursor_u8(&header);

	if ((magic != MAGIC_1_18 && magic != MAGIC_1_20) || padding || cursor_u8(&header) != 8)
		return false;
	*table = (struct go_table){
		.since_1_20 = magic == MAGIC_1_20,
		.instruction_size = instruction_size,
		.function_count = cursor_u32(&header),
		.text = module[MODULE_TEXT],
		.funcdata =
			module[magic == MAGIC_1_20 ? MODULE_FUNCDATA_1_20 : MODULE_FUNCDATA_1_18],
		.names = slice(file, module + MODULE_NAMES, 1),
		.units = slice(file, module + MODULE_UNITS, sizeof(uint32_t)),
		.paths = slice(file, module + MODULE_PATHS, 1),
		.values = slice(file, module + MODULE_VALUES, 1),
		.functions = slice(file, module + MODULE_FUNCTIONS, 1),
	};
	table->function_count = MIN(table->function_count, table->functions.left / 8);
	return true;
}

/* lld leaves a PIE's pointers 0, with their values only in the relocations. */
static void relocate(const struct elf_file *file, uint64_t address, uint64_t *words, size_t count)
{
	struct cursor bytes = elf_file_section_bytes(file, elf_file_section(file, ".rela.dyn"));
	const void *next;
	Elf64_Rela relocation;

	while ((next = cursor_take(&bytes, sizeof(relocation)))) {
		memcpy(&relocation, next, sizeof(relocation));

		uint64_t word = (relocation.r_offset - address) / sizeof(*words);

		if (word < count && !ELF64_R_SYM(relocation.r_info))
			words[word] = relocation.r_addend;
	}
}

/* The names follow the header closely, and their slice is full. */
static bool looks_like_module(const uint64_t *words)
{
	return words[MODULE_NAMES] - words[MODULE_HEADER] - 1 < MAX_HEADER_BYTES &&
	       words[MODULE_NAMES + 1] && words[MODULE_NAMES + 1] == words[MODULE_NAMES + 2];
}

static bool search_section(const struct elf_file *file, const char *name, struct go_table *table)
{
	struct elf_section section = elf_file_section(file, name);

	if (!section.handle || section.header.sh_size > MAX_DATA_BYTES)
		return false;

	size_t count = section.header.sh_size / sizeof(uint64_t), candidates = 0;
	AUTO_FREE uint64_t *words = xcalloc(count + 1, sizeof(*words));

	count = elf_file_read(file, section.header.sh_addr, words, count * sizeof(*words)).left /
		sizeof(*words);
	relocate(file, section.header.sh_addr, words, count);
	for (size_t i = 0; i + MODULE_WORDS <= count && candidates < MAX_CANDIDATES; i++) {
		if (!looks_like_module(words + i))
			continue;
		if (read_module(file, words + i, table))
			return true;
		candidates++;
	}
	return false;
}

bool go_table_read(const struct elf_file *file, struct go_table *table)
{
	return search_section(file, ".go.module", table) ||
	       search_section(file, ".noptrdata", table);
}

static uint32_t u32_at(struct cursor bytes, uint64_t index)
{
	bytes = cursor_at(bytes, index * sizeof(uint32_t));
	return cursor_u32(&bytes);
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
	return table->text + u32_at(table->functions, 2 * index);
}

bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function)
{
	struct cursor record =
		cursor_at(table->functions, u32_at(table->functions, 2 * (uint64_t)index + 1));

	*function = (struct go_function){ .start = table->text + cursor_u32(&record),
					  .end = entry_of(table, index + UINT64_C(1)) };
	function->name = cursor_u32(&record);
	cursor_take(&record, 8); /* the arguments' size; deferreturn */
	function->frame_sizes = cursor_u32(&record);
	function->files = cursor_u32(&record);
	function->lines = cursor_u32(&record);

	uint64_t pcdata_count = cursor_u32(&record);

	function->unit = cursor_u32(&record);
	cursor_take(&record, table->since_1_20 ? 5 : 1); /* the first line; the function's kind */
	function->flags = cursor_u8(&record);
	cursor_u8(&record);

	uint8_t funcdata_count = cursor_u8(&record);
	uint32_t tree = u32_at(record, pcdata_count + FUNCDATA_INLINE_TREE);

	if (pcdata_count > PCDATA_INLINE_INDEX && funcdata_count > FUNCDATA_INLINE_TREE &&
	    tree != UINT32_MAX) {
		function->inline_indexes = u32_at(record, PCDATA_INLINE_INDEX);
		function->inline_tree = table->funcdata + tree;
	}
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
