#include "binary/symbols/go_names.h"

#include "binary/elf/go_table.h"

#define MAX_INLINE_DEPTH 256

struct go_lookup {
	const struct elf_file *file;
	const struct go_table *table;
	struct go_function function;
};

/* -1 where the table says nothing. */
static int32_t value_at(const struct go_lookup *lookup, uint32_t offset, uint64_t address)
{
	struct go_values values = go_values_of(lookup->table, &lookup->function, offset);

	while (go_values_next(&values)) {
		if (address < values.end)
			return values.value;
	}
	return -1;
}

static struct code_frame frame_at(const struct go_lookup *lookup, uint64_t address,
				  const char *name, struct code_names *names)
{
	struct code_frame frame = code_names_plain_frame(names, name);
	int32_t file = value_at(lookup, lookup->function.files, address);
	int32_t line = value_at(lookup, lookup->function.lines, address);

	frame.file =
		code_names_add_string(names, go_table_path(lookup->table, &lookup->function, file));
	frame.line = MAX(line, 0);
	return frame;
}

/* Returns the inlined function's name. `call` is an instruction that has its call's line. */
static const char *read_inlined_call(const struct go_lookup *lookup, uint32_t index, uint64_t *call)
{
	const struct go_function *function = &lookup->function;
	uint64_t size = lookup->table->format >= GO_1_20 ? 16 : 20;
	uint8_t bytes[20];
	struct cursor record =
		elf_file_read(lookup->file, function->inline_tree + index * size, bytes, size);

	cursor_take(&record, lookup->table->format >= GO_1_20 ? 4 : 12);

	const char *name = go_table_name(lookup->table, cursor_u32(&record));

	*call = function->start + cursor_u32(&record);
	return record.failed || *call >= function->end ? NULL : name;
}

/* Callers come first in the tree. One that breaks that rule was misread, and gives no frames. */
static void add_frames(const struct go_lookup *lookup, struct code_place *place,
		       struct code_names *names)
{
	const char *outermost = go_table_name(lookup->table, lookup->function.name);
	uint64_t address = place->address, call;
	int32_t index = value_at(lookup, lookup->function.inline_indexes, address);

	while (index >= 0) {
		const char *name = read_inlined_call(lookup, index, &call);
		int32_t caller = value_at(lookup, lookup->function.inline_indexes, call);

		if (!name || caller >= index || place->frame_count == MAX_INLINE_DEPTH) {
			place->frame_count = 0;
			code_names_add_frame(names, place,
					     code_names_plain_frame(names, outermost));
			return;
		}
		code_names_add_frame(names, place, frame_at(lookup, address, name, names));
		address = call;
		index = caller;
	}
	code_names_add_frame(names, place, frame_at(lookup, address, outermost, names));
}

void go_names_add(const struct elf_file *file, struct code_names *names)
{
	struct go_table table;
	struct go_lookup lookup = { .file = file, .table = &table };

	if (!go_table_read(file, &table))
		return;
	vector_for_each(place, &names->places) {
		/* C code can lie between two Go functions; their own code all has a frame size. */
		if (!place->frame_count &&
		    go_table_function_at(&table, place->address, &lookup.function) &&
		    value_at(&lookup, lookup.function.frame_sizes, place->address) >= 0)
			add_frames(&lookup, place, names);
	}
}
