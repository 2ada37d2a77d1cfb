/*
 * One unit's line table, DWARF 2 to 5.
 *
 * libdw merges a table's sequences by address. Those of functions that the linker discarded start
 * at 0 and run over real code, which then gets their lines. So we run the program ourselves, which
 * also needs no memory for rows.
 */
#pragma once

#include "base/cursor.h"
#include "base/vector.h"

struct line_sections {
	struct cursor lines;	    /* .debug_line */
	struct cursor line_strings; /* .debug_line_str */
	struct cursor strings;	    /* .debug_str */
};

struct line_table;

/* Never fails: a broken table has no rows. The result points into its arguments' bytes. */
struct line_table *line_table_read(const struct line_sections *sections, uint64_t offset,
				   const char *compile_directory);
void line_table_destroy(struct line_table *table);
DEFINE_AUTO(line_table)

/* The path of a file by its number, for the life of the table, or NULL. */
const char *line_table_path(struct line_table *table, uint64_t file);

/* A row, and the code that it holds for, which may be none. */
struct line_range {
	uint64_t start;
	uint64_t end;
	uint64_t file;
	uint32_t line;
	uint64_t sequence; /* counts up through the table */
};

typedef void line_row_visitor(void *context, const struct line_range *row);

void line_table_visit_rows(const struct line_table *table, line_row_visitor *visit, void *context);

/* Linkers point the DWARF of discarded code at one of these. */
static inline bool dwarf_is_tombstone(uint64_t address)
{
	return address <= 1 || address >= UINT64_MAX - 1;
}
