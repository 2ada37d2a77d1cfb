/*
 * Go's function table. The parts of an input are the table's header, its five slices, its inline
 * trees, bytes to XOR into moduledata, and relocations. Each goes where Go's linker would put it.
 */
#include "base/files.h"
#include "binary/elf/go_table.h"
#include "binary/symbols/go_names.h"
#include "harness.h"
#include "made_elf.h"
#include "sound_tables.h"

#define TEXT_SIZE 4096
#define MODULE_WORDS 42
#define MAX_ASKED_FUNCTIONS 8
#define SEED_STRIDE 97

enum part {
	HEADER,
	NAMES,
	UNITS,
	PATHS,
	VALUES,
	FUNCTIONS,
	TREES,
	PART_COUNT,
};

/* A table of one function, being copied out of a real one. */
struct excerpt {
	const struct go_table *table;
	struct go_function function;
	enum go_format format;
	FILE *parts[PART_COUNT];
};

static void put(FILE *part, uint64_t number, size_t size)
{
	fwrite(&number, size, 1, part);
}

/* Returns the offset of the copy, and raises `*highest` to its highest value. */
static uint32_t copy_values(struct excerpt *excerpt, uint32_t offset, int32_t *highest)
{
	struct go_values values = go_values_of(excerpt->table, &excerpt->function, offset);
	const uint8_t *start = values.bytes.next, *end = start;
	long copy = ftell(excerpt->parts[VALUES]);

	for (; go_values_next(&values); end = values.bytes.next)
		*highest = MAX(*highest, values.value);
	if (end == start)
		return 0;
	fwrite(start, 1, end - start, excerpt->parts[VALUES]);
	put(excerpt->parts[VALUES], 0, 1);
	return copy;
}

/* Each has the first name, and is called from the first instruction. */
static void put_inline_tree(struct excerpt *excerpt, int32_t last_index)
{
	for (int32_t i = 0; i <= last_index; i++) {
		for (int word = 0; word < (excerpt->format == GO_1_20 ? 4 : 5); word++)
			put(excerpt->parts[TREES], 0, 4);
	}
}

static void put_function(struct excerpt *excerpt)
{
	const struct go_function *function = &excerpt->function;
	FILE *part = excerpt->parts[FUNCTIONS];
	size_t word = excerpt->format == GO_1_16 ? 8 : 4;
	uint64_t start = (excerpt->format == GO_1_16 ? MADE_ADDRESS : 0) + 16;
	int32_t ignored = 0, last_index = -1;

	put(part, start, word);
	put(part, 3 * word, word);
	put(part, start + function->end - function->start, word);
	put(part, start, word);
	put(part, 0, 4); /* the name */
	put(part, 0, 8);
	put(part, copy_values(excerpt, function->frame_sizes, &ignored), 4);
	put(part, copy_values(excerpt, function->files, &ignored), 4);
	put(part, copy_values(excerpt, function->lines, &ignored), 4);
	put(part, 3, 8); /* three pcdata, and unit 0 */
	put(part, 0, excerpt->format == GO_1_20 ? 5 : 1);
	put(part, function->flags | 4 << 16, 3); /* four funcdata */
	put(part, 0, 8);
	put(part, copy_values(excerpt, function->inline_indexes, &last_index), 4);
	for (int i = 0; i < 4; i++)
		put(part, excerpt->format == GO_1_16 ? MADE_ADDRESS + TEXT_SIZE : 0, word);
	put_inline_tree(excerpt, last_index);
}

static void add_seed(struct excerpt *excerpt)
{
	static const uint32_t magics[] = { 0xfffffffa, 0xfffffff0, 0xfffffff1 };
	AUTO_FCLOSE FILE *seed = seed_create();
	char *bytes[PART_COUNT];
	size_t sizes[PART_COUNT];

	for (enum part part = HEADER; part < PART_COUNT; part++)
		excerpt->parts[part] = open_memstream(&bytes[part], &sizes[part]);
	put(excerpt->parts[HEADER], magics[excerpt->format], 6);
	put(excerpt->parts[HEADER], excerpt->table->instruction_size | 8 << 8 | 1 << 16, 6);
	fprintf(excerpt->parts[NAMES], "%s%c",
		go_table_name(excerpt->table, excerpt->function.name), 0);
	put(excerpt->parts[UNITS], 0, 8);
	fprintf(excerpt->parts[PATHS], "main.go%c", 0);
	put(excerpt->parts[VALUES], 0, 1);
	put_function(excerpt);
	for (enum part part = HEADER; part < PART_COUNT; part++) {
		fclose(excerpt->parts[part]);
		seed_write_part(seed, cursor_over(bytes[part], sizes[part]));
		free(bytes[part]);
	}
	seed_write_part(seed, LITERAL("\0\0\0\0\0\0\0\0"));
	fwrite(&(Elf64_Rela){ .r_offset = MADE_ADDRESS + TEXT_SIZE - 8 }, sizeof(Elf64_Rela), 1,
	       seed);
}

/* The program's own functions, those that treat the stack oddly, and some of the rest. */
void fuzz_write_seeds(void)
{
	AUTO_CLOSE int fd = file_open_regular(FUZZ_FOLDER "/go_program");
	AUTO(elf_file) file = NULL;
	struct go_table table;
	struct excerpt excerpt = { .table = &table };

	assert_null(elf_file_open(fd, ELF_ACCESS_COPY, &file));
	assert_true(go_table_read(file, &table));
	for (uint32_t i = 0; i < table.function_count; i++) {
		assert_true(go_table_function(&table, i, &excerpt.function));

		const char *name = go_table_name(&table, excerpt.function.name);

		excerpt.format = i % (GO_1_20 + 1);
		if (excerpt.function.flags || !(i % SEED_STRIDE) || strstr(name, "main.") ||
		    strstr(name, ".sigreturn") || strstr(name, ".asyncPreempt"))
			add_seed(&excerpt);
	}
}

/* The code comes first, and ends with moduledata. The inline trees follow, and then the table. */
static int write_elf(struct cursor input)
{
	static const size_t words_of[] = { [NAMES] = 1, 4, 7, 10, 13 };
	uint64_t module[MODULE_WORDS] = { [22] = MADE_ADDRESS,
					  [38] = MADE_ADDRESS + TEXT_SIZE,
					  [40] = MADE_ADDRESS + TEXT_SIZE };
	AUTO_MADE_ELF elf = { .machine = UNWIND_ELF_MACHINE,
			      .go_data_start = TEXT_SIZE - sizeof(module),
			      .go_data_size = sizeof(module) };
	struct cursor parts[PART_COUNT];

	for (enum part part = HEADER; part < PART_COUNT; part++)
		parts[part] = input_take_part(&input);
	made_elf_put_code(&elf, TEXT_SIZE, parts[TREES]);
	for (enum part part = HEADER; part <= FUNCTIONS; part++) {
		uint64_t *slice = &module[words_of[part]];

		slice[0] = MADE_ADDRESS + elf.code.list.count;
		slice[1] = slice[2] = parts[part].left / (part == UNITS ? 4 : 1);
		made_elf_put_code(&elf, elf.code.list.count, parts[part]);
	}

	struct cursor changes = input_take_part(&input);

	for (size_t i = 0; i < sizeof(module); i++)
		((uint8_t *)module)[i] ^= cursor_u8(&changes);
	made_elf_put_code(&elf, elf.go_data_start, cursor_over(module, sizeof(module)));
	elf.relocations = input;
	elf.code_size = elf.code.list.count;
	return made_elf_write(&elf);
}

/* Runs follow one another inside the function. Adds an address in each. */
static void check_values(const struct go_table *table, const struct go_function *function,
			 uint32_t offset, struct address_list *addresses)
{
	uint64_t reached = function->start;

	for (struct go_values run = go_values_of(table, function, offset); go_values_next(&run);) {
		assert_true(run.start == reached && run.start < run.end &&
			    run.end <= function->end);
		reached = run.end;
		if (addresses->count < 32)
			vector_push(addresses, run.end - 1);
	}
}

/* A place with names is inside a function, and its outermost frame is that function. */
static void check_place(const struct go_table *table, const struct code_names *names,
			const struct code_place *place)
{
	const struct code_frame *frames = &names->frames.items[place->first_frame];
	struct go_function function;

	assert_true(place->first_frame + place->frame_count <= names->frames.count);
	assert_true(go_table_function_at(table, place->address, &function));
	assert_true(function.start <= place->address && place->address < function.end);
	assert_string_equal(code_names_string(names, frames[place->frame_count - 1].name),
			    go_table_name(table, function.name) ?: "");
}

static void check_names(const struct elf_file *file, const struct go_table *table)
{
	AUTO_FREE struct address_list addresses = {};
	struct go_function function;

	for (uint32_t i = 0; i < MIN(table->function_count, MAX_ASKED_FUNCTIONS); i++) {
		if (!go_table_function(table, i, &function))
			continue;
		vector_push(&addresses, function.start - 1);
		vector_push(&addresses, function.end);
		check_values(table, &function, function.inline_indexes, &addresses);
		check_values(table, &function, function.frame_sizes, &addresses);
	}
	address_list_sort(&addresses);

	AUTO(code_names) names = code_names_create(&addresses);

	go_names_add(file, names);
	vector_for_each(place, &names->places) {
		if (place->frame_count)
			check_place(table, names, place);
	}
}

void fuzz_one(struct cursor input)
{
	AUTO_CLOSE int fd = write_elf(input);
	AUTO(elf_file) file = NULL;
	AUTO(unwind_table) unwind = NULL;
	struct go_table table;

	assert_null(elf_file_open(fd, ELF_ACCESS_COPY, &file));
	if (!go_table_read(file, &table))
		return;
	check_names(file, &table);

	AUTO(error) error = unwind_table_build(file, &unwind);

	if (!error)
		assert_table_is_sound(unwind);
}
