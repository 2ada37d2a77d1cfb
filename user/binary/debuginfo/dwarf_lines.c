#include "binary/debuginfo/dwarf_lines.h"

#include <dwarf.h>

struct line_entry {
	const char *name;
	uint64_t directory;
	char *path; /* of a file, once asked for */
};

struct line_entries {
	struct line_entry *items;
	size_t count;
	size_t capacity;
};

struct line_table {
	const struct line_sections *sections;
	const char *compile_directory;
	size_t offset_size;
	uint8_t instruction_size;
	int8_t line_base;
	uint8_t line_range;
	uint8_t opcode_base;
	const uint8_t *operand_counts; /* from opcode 1 */
	struct line_entries directories, files;
	struct cursor program;
};

static const char *string_at(struct cursor section, uint64_t offset)
{
	struct cursor text = cursor_at(section, offset);

	return cursor_string(&text);
}

/* Returns the value of a number, and sets `text` for a string. */
static uint64_t read_form(const struct line_table *table, struct cursor *bytes, uint64_t form,
			  const char **text)
{
	switch (form) {
	case DW_FORM_string:
		*text = cursor_string(bytes);
		return 0;
	case DW_FORM_line_strp:
	case DW_FORM_strp:
		*text = string_at(form == DW_FORM_strp ? table->sections->strings :
							 table->sections->line_strings,
				  cursor_unsigned(bytes, table->offset_size));
		return 0;
	case DW_FORM_udata:
		return cursor_uleb128(bytes);
	case DW_FORM_data1:
		return cursor_u8(bytes);
	case DW_FORM_data2:
		return cursor_u16(bytes);
	case DW_FORM_data4:
		return cursor_u32(bytes);
	case DW_FORM_data8:
		return cursor_u64(bytes);
	case DW_FORM_block:
		cursor_take(bytes, cursor_uleb128(bytes));
		return 0;
	default:
		cursor_take(bytes, form == DW_FORM_data16 ? 16 : UINT64_MAX);
		return 0;
	}
}

/* DWARF 5 first says what fields an entry has. */
static void read_described_entries(const struct line_table *table, struct cursor *header,
				   struct line_entries *entries)
{
	unsigned int field_count = cursor_u8(header);
	const struct cursor description = *header;

	for (unsigned int i = 0; i < 2 * field_count; i++)
		cursor_uleb128(header);
	for (uint64_t left = cursor_uleb128(header); left && field_count && !header->failed;
	     left--) {
		struct cursor fields = description;
		struct line_entry entry = {};

		for (unsigned int i = 0; i < field_count; i++) {
			const char *text = NULL;
			uint64_t meaning = cursor_uleb128(&fields);
			uint64_t number = read_form(table, header, cursor_uleb128(&fields), &text);

			if (meaning == DW_LNCT_path)
				entry.name = text;
			else if (meaning == DW_LNCT_directory_index)
				entry.directory = number;
		}
		vector_push(entries, entry);
	}
}

/* Before DWARF 5 both lists count from 1. */
static void read_fixed_entries(struct line_table *table, struct cursor *header)
{
	const char *name;

	vector_push(&table->directories, (struct line_entry){});
	while ((name = cursor_string(header)) && *name)
		vector_push(&table->directories, (struct line_entry){ .name = name });
	vector_push(&table->files, (struct line_entry){});
	while ((name = cursor_string(header)) && *name) {
		vector_push(&table->files,
			    (struct line_entry){ name, cursor_uleb128(header), NULL });
		cursor_uleb128(header); /* time */
		cursor_uleb128(header); /* size */
	}
}

static bool read_header(struct line_table *table, struct cursor *unit)
{
	uint16_t version = cursor_u16(unit);

	if (version >= 5)
		cursor_take(unit, 2); /* the sizes of an address and a segment */

	struct cursor header = cursor_split(unit, cursor_unsigned(unit, table->offset_size));

	table->instruction_size = cursor_u8(&header);
	cursor_take(&header, version >= 4 ? 2 : 1); /* operations an instruction; is_stmt */
	table->line_base = (int8_t)cursor_u8(&header);
	table->line_range = cursor_u8(&header);
	table->opcode_base = cursor_u8(&header);
	table->operand_counts = cursor_take(&header, table->opcode_base - UINT64_C(1));
	if (version >= 5) {
		read_described_entries(table, &header, &table->directories);
		read_described_entries(table, &header, &table->files);
	} else {
		read_fixed_entries(table, &header);
	}
	return version >= 2 && version <= 5 && table->line_range && !header.failed;
}

struct line_table *line_table_read(const struct line_sections *sections, uint64_t offset,
				   const char *compile_directory)
{
	struct line_table *table = xcalloc(1, sizeof(*table));
	struct cursor bytes = cursor_at(sections->lines, offset);
	uint64_t length = cursor_u32(&bytes);

	table->sections = sections;
	table->compile_directory = compile_directory;
	table->offset_size = length == UINT32_MAX ? 8 : 4;

	struct cursor unit =
		cursor_split(&bytes, length == UINT32_MAX ? cursor_u64(&bytes) : length);

	if (read_header(table, &unit))
		table->program = unit;
	else
		table->files.count = 0;
	return table;
}

void line_table_destroy(struct line_table *table)
{
	if (!table)
		return;
	vector_for_each(file, &table->files)
		free(file->path);
	vector_deinit(&table->files);
	vector_deinit(&table->directories);
	free(table);
}

static char *join(const char *directory, const char *name)
{
	if (*name == '/' || !directory || !*directory)
		return xstrdup(name);
	return xasprintf("%s/%s", directory, name);
}

const char *line_table_path(struct line_table *table, uint64_t file)
{
	if (file >= table->files.count)
		return NULL;

	struct line_entry *entry = &table->files.items[file];

	if (entry->path || !entry->name || entry->directory >= table->directories.count)
		return entry->path;

	/* Directory 0 is the compile directory itself. */
	const char *directory = table->directories.items[entry->directory].name;
	AUTO_FREE char *inner = join(directory, entry->name);

	entry->path = join(entry->directory || !directory ? table->compile_directory : NULL, inner);
	return entry->path;
}

struct line_row {
	uint64_t address;
	uint64_t file;
	uint32_t line;
};

struct line_machine {
	const struct line_table *table;
	struct cursor program;
	line_row_visitor *visit;
	void *context;
	struct line_row row, previous;
	uint64_t sequence;
	bool has_previous;
	bool discarded;
};

static void start_sequence(struct line_machine *machine)
{
	machine->row = (struct line_row){ .file = 1, .line = 1 };
	machine->has_previous = false;
	machine->sequence++;
}

static void emit_row(struct line_machine *machine)
{
	const struct line_row *previous = &machine->previous;

	if (machine->has_previous && !machine->discarded &&
	    previous->address <= machine->row.address)
		machine->visit(machine->context,
			       &(struct line_range){ previous->address, machine->row.address,
						     previous->file, previous->line,
						     machine->sequence });
	machine->previous = machine->row;
	machine->has_previous = true;
}

static void run_extended(struct line_machine *machine)
{
	struct cursor operation =
		cursor_split(&machine->program, cursor_uleb128(&machine->program));
	uint8_t opcode = cursor_u8(&operation);

	if (opcode == DW_LNE_end_sequence) {
		emit_row(machine);
		start_sequence(machine);
	} else if (opcode == DW_LNE_set_address) {
		machine->row.address = cursor_unsigned(&operation, MIN(operation.left, 8));
		if (!machine->has_previous)
			machine->discarded = dwarf_is_tombstone(machine->row.address);
	}
}

static void run_standard(struct line_machine *machine, uint8_t opcode)
{
	const struct line_table *table = machine->table;
	struct cursor *program = &machine->program;
	struct line_row *row = &machine->row;

	switch (opcode) {
	case DW_LNS_copy:
		emit_row(machine);
		break;
	case DW_LNS_advance_pc:
		row->address += cursor_uleb128(program) * table->instruction_size;
		break;
	case DW_LNS_advance_line:
		row->line += (uint32_t)cursor_sleb128(program);
		break;
	case DW_LNS_set_file:
		row->file = cursor_uleb128(program);
		break;
	case DW_LNS_const_add_pc:
		row->address +=
			(255 - table->opcode_base) / table->line_range * table->instruction_size;
		break;
	case DW_LNS_fixed_advance_pc:
		row->address += cursor_u16(program);
		break;
	default:
		for (int i = 0; i < table->operand_counts[opcode - 1]; i++)
			cursor_uleb128(program);
	}
}

static void run_special(struct line_machine *machine, uint8_t opcode)
{
	const struct line_table *table = machine->table;
	int step = opcode - table->opcode_base;

	machine->row.address += step / table->line_range * table->instruction_size;
	machine->row.line += table->line_base + step % table->line_range;
	emit_row(machine);
}

void line_table_visit_rows(const struct line_table *table, line_row_visitor *visit, void *context)
{
	struct line_machine machine = {
		.table = table,
		.program = table->program,
		.visit = visit,
		.context = context,
	};

	start_sequence(&machine);
	while (machine.program.left) {
		uint8_t opcode = cursor_u8(&machine.program);

		if (opcode >= table->opcode_base)
			run_special(&machine, opcode);
		else if (opcode)
			run_standard(&machine, opcode);
		else
			run_extended(&machine);
	}
}
