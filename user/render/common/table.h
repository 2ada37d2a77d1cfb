/*
 * Aligned columns that fit a terminal. All zeroes is an empty table. Add the columns, then the
 * cells row by row. Where room is short, text columns are shortened; where that would leave them
 * too little, optional columns are left out. Figures are never cut.
 */
#pragma once

#include "base/vector.h"
#include "render/common/terminal.h"

enum column_kind {
	COLUMN_FIGURE, /* aligned right */
	COLUMN_WORD,   /* aligned left */
	COLUMN_TEXT,   /* aligned left, and may be shortened */
	COLUMN_MARK,   /* like a word, with no gap before it */
};

#define COLUMN_ESSENTIAL 0

struct table_column {
	const char *title;
	enum column_kind kind;
	unsigned int drop_order;
};

struct table_cell {
	char *text;
	enum tint tint;
};

struct table {
	VECTOR(struct table_column) columns;
	VECTOR(struct table_cell) cells;
};

#define AUTO_TABLE CLEANUP(table_deinit) struct table

void table_deinit(struct table *table);

/*
 * `title` is borrowed. Columns of `drop_order` 1 are the first to be left out, together. A column
 * whose cells are all empty is never shown.
 */
void table_add_column(struct table *table, const char *title, enum column_kind kind,
		      unsigned int drop_order);

/* The text may be untrusted. */
void table_add_cell(struct table *table, enum tint tint, const char *format, ...) PRINTF_LIKE(3);
void table_skip_cells(struct table *table, size_t count);

/* Prints nothing for a table without rows, and no heading if no column has a title. */
void table_print(const struct table *table, const struct terminal *terminal);
