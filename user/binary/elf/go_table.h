/*
 * The function table that Go's runtime needs for itself (.gopclntab), and so survives stripping.
 * Go 1.16 and later, 64-bit. Safe on any bytes.
 */
#pragma once

#include "binary/elf/elf_file.h"

/* Named for the first Go that wrote it. */
enum go_format {
	GO_1_16, /* has whole addresses, where later ones have 32-bit offsets */
	GO_1_18,
	GO_1_20,
};

struct go_table {
	enum go_format format;
	uint8_t instruction_size;
	uint32_t function_count;
	uint64_t text;	   /* what functions' entries are relative to */
	uint64_t funcdata; /* the same for their side tables */
	struct cursor names, units, paths, values, functions;
};

/* False for a file with no table that we can read. The table points into `file`. */
bool go_table_read(const struct elf_file *file, struct go_table *table);

#define GO_TOP_FRAME 1 /* the function has no caller */
#define GO_WRITES_SP 2 /* it changes the stack pointer in ways that the table does not say */

struct go_function {
	uint64_t start;
	uint64_t end; /* of the padding after it, too */
	uint32_t name;
	uint8_t flags;
	uint32_t unit;
	/* Value tables, or 0. */
	uint32_t frame_sizes, files, lines, inline_indexes;
	uint64_t inline_tree; /* an address, or 0 */
};

bool go_table_function(const struct go_table *table, uint32_t index, struct go_function *function);
bool go_table_function_at(const struct go_table *table, uint64_t address,
			  struct go_function *function);

bool go_table_name_is(const struct go_table *table, uint32_t offset, const char *name);

/* These return NULL for a bad argument. */
const char *go_table_name(const struct go_table *table, uint32_t offset);
const char *go_table_path(const struct go_table *table, const struct go_function *function,
			  int32_t file);

/* Steps through a value table: runs of a function's code, each with one value. */
struct go_values {
	uint64_t start;
	uint64_t end;
	int32_t value;

	/* Private. */
	struct cursor bytes;
	uint64_t limit;
	uint8_t instruction_size;
	bool started;
};

struct go_values go_values_of(const struct go_table *table, const struct go_function *function,
			      uint32_t offset);
bool go_values_next(struct go_values *values);
