#include "render/common/table.h"

#include "base/text.h"

#define GAP 2
#define COMFORTABLE_TEXT_WIDTH 30
#define LEAST_TEXT_WIDTH 6
/* Where nothing is shortened, one huge cell sticks out rather than pad every row. */
#define MOST_PADDED_WIDTH 100

void table_deinit(struct table *table)
{
	vector_for_each(cell, &table->cells)
		free(cell->text);
	vector_deinit(&table->cells);
	vector_deinit(&table->columns);
}

void table_add_column(struct table *table, const char *title, enum column_kind kind,
		      unsigned int drop_order)
{
	vector_push(&table->columns, (struct table_column){ title, kind, drop_order });
}

void table_add_cell(struct table *table, enum tint tint, const char *format, ...)
{
	char *text = FORMAT_ARGUMENTS(format);

	text_make_printable(text);
	vector_push(&table->cells, (struct table_cell){ text, tint });
}

void table_skip_cells(struct table *table, size_t count)
{
	while (count--)
		vector_push(&table->cells, (struct table_cell){ xstrdup(""), TINT_PLAIN });
}

struct snapshot {
	const struct table *table;
	size_t *widths;	   /* by column, with nothing shortened; 0 for one that is left out */
	size_t text_width; /* the most that a text column gets */
};

static void measure(struct snapshot *snapshot)
{
	const struct table *table = snapshot->table;

	for (size_t i = 0; i < table->cells.count; i++) {
		size_t *width = &snapshot->widths[i % table->columns.count];
		size_t wanted = terminal_text_width(table->cells.items[i].text);

		*width = MAX(*width, wanted);
	}
	for (size_t i = 0; i < table->columns.count; i++) {
		size_t title = terminal_text_width(table->columns.items[i].title);

		if (snapshot->widths[i])
			snapshot->widths[i] = MAX(snapshot->widths[i], title);
	}
}

static size_t column_width(const struct snapshot *snapshot, size_t column)
{
	if (snapshot->table->columns.items[column].kind == COLUMN_TEXT)
		return MIN(snapshot->widths[column], snapshot->text_width);
	return snapshot->widths[column];
}

static size_t gap_before(const struct table_column *column, bool is_first)
{
	return is_first || column->kind == COLUMN_MARK ? 0 : GAP;
}

static size_t total_width(struct snapshot snapshot, size_t text_width)
{
	size_t total = 0;

	snapshot.text_width = text_width;
	for (size_t i = 0; i < snapshot.table->columns.count; i++) {
		if (snapshot.widths[i])
			total += gap_before(&snapshot.table->columns.items[i], !total) +
				 column_width(&snapshot, i);
	}
	return total;
}

static void fit(struct snapshot *snapshot, size_t width)
{
	const struct table *table = snapshot->table;

	for (size_t order = 1; order <= table->columns.count &&
			       total_width(*snapshot, COMFORTABLE_TEXT_WIDTH) > width;
	     order++) {
		for (size_t i = 0; i < table->columns.count; i++) {
			if (table->columns.items[i].drop_order == order)
				snapshot->widths[i] = 0;
		}
	}
	if (total_width(*snapshot, WIDTH_UNLIMITED) <= width)
		return;
	snapshot->text_width = LEAST_TEXT_WIDTH;
	while (total_width(*snapshot, snapshot->text_width + 1) <= width)
		snapshot->text_width++;
}

/* Spaces are owed until text follows them, so that no line ends in any. */
static void print_row(const struct snapshot *snapshot, const struct table_cell *cells,
		      const struct terminal *terminal)
{
	size_t owed = 0;
	bool is_first = true;

	for (size_t i = 0; i < snapshot->table->columns.count; i++) {
		const struct table_column *column = &snapshot->table->columns.items[i];
		size_t width = column_width(snapshot, i), used = 0;
		size_t padded =
			MIN(width, terminal->width == WIDTH_UNLIMITED ? MOST_PADDED_WIDTH : width);

		if (!width)
			continue;
		owed += gap_before(column, is_first);
		is_first = false;
		if (*cells[i].text) {
			if (column->kind == COLUMN_FIGURE)
				used = width - terminal_text_width(cells[i].text);
			fprintf(terminal->stream, "%*s", (int)(owed + used), "");
			used += terminal_write(terminal, cells[i].tint, cells[i].text, width);
			owed = 0;
		}
		owed += padded - MIN(padded, used);
	}
	fputc('\n', terminal->stream);
}

static void print_heading(const struct snapshot *snapshot, const struct terminal *terminal)
{
	AUTO_FREE VECTOR(struct table_cell) titles = {};
	bool has_title = false;

	vector_for_each(column, &snapshot->table->columns) {
		vector_push(&titles, (struct table_cell){ (char *)column->title, TINT_BOLD });
		has_title |= *column->title != '\0';
	}
	if (has_title)
		print_row(snapshot, titles.items, terminal);
}

void table_print(const struct table *table, const struct terminal *terminal)
{
	size_t columns = table->columns.count;

	if (!columns || !table->cells.count)
		return;

	AUTO_FREE size_t *widths = xcalloc(columns, sizeof(*widths));
	struct snapshot snapshot = { table, widths, WIDTH_UNLIMITED };

	measure(&snapshot);
	fit(&snapshot, terminal->width);
	print_heading(&snapshot, terminal);
	for (size_t first = 0; first + columns <= table->cells.count; first += columns)
		print_row(&snapshot, table->cells.items + first, terminal);
}
