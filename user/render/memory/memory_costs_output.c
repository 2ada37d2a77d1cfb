#include <math.h>

#include "base/figures.h"
#include "base/text.h"
#include "render/memory/access_parts.h"

#define TEXT_ROWS 30
#define PAGE_ROWS 1000

static const char *limits_of(const struct memory_costs *costs)
{
	const char *method = access_method_of(costs->profile);

	if (!strcmp(method, "timer"))
		return "These are the accesses at which the timer found threads stalled. Cache "
		       "levels and latency need memory sampling (Intel PEBS or AMD IBS). -e "
		       "page-faults shows where memory is first touched.";
	if (!strcmp(method, "hardware"))
		return "Loads and stores may be sampled at different rates, so compare each with "
		       "its own kind.";
	return "This event tells addresses, but no cache level or latency.";
}

static double latency_of(const struct memory_row *row)
{
	return row->latency_samples ? row->latency / row->latency_samples : NAN;
}

/* Returns a sentence on the rows that are not there, or "". The caller frees it. */
static char *tabulate(const struct memory_costs *costs, size_t most, struct table *table)
{
	static const char *const figures[] = { "Share", "Samples", "Loads", "Stores", "Cycles" };
	static const char *const titles[] = { "Level", "Function", "Binary", "Data" };

	for (size_t i = 0; i < ARRAY_SIZE(figures); i++)
		table_add_column(table, figures[i], COLUMN_FIGURE, i == 1);
	for (size_t i = 0; i < costs->keys.count; i++)
		table_add_column(table, titles[costs->keys.items[i]], COLUMN_TEXT,
				 COLUMN_ESSENTIAL);
	for (size_t rank = 0; rank < MIN(costs->rows.count, most); rank++) {
		const struct memory_row *row = &costs->rows.items[rank];

		table_add_cell(table, TINT_BOLD, "%s",
			       share_text(row->samples / costs->samples).text);
		table_add_cell(table, TINT_PLAIN, "%s", count_text(row->samples).text);
		table_add_cell(table, TINT_PLAIN, "%s", count_text(row->loads).text);
		table_add_cell(table, TINT_PLAIN, "%s", count_text(row->stores).text);
		table_add_cell(table, TINT_PLAIN, "%s",
			       row->latency_samples ? count_text(round(latency_of(row))).text : "");
		for (size_t i = 0; i < costs->keys.count; i++)
			table_add_cell(table, TINT_PLAIN, "%s",
				       *row->cells[i] ? row->cells[i] : "[unknown]");
	}
	if (costs->rows.count > most)
		return xasprintf("%zu more rows are in --json.", costs->rows.count - most);
	if (costs->rows.count)
		return xstrdup("");
	return xstrdup(costs->has_focus ? "No sampled access matches --focus." :
					  "No memory access was sampled.");
}

struct error *memory_costs_write_text(FILE *stream, const void *context)
{
	const struct memory_costs *costs = context;
	struct terminal terminal = terminal_of(stream);
	AUTO_TABLE table = {};
	AUTO_FREE char *rest = tabulate(costs, TEXT_ROWS, &table);
	AUTO_FREE char *recording = access_describe_recording(costs->profile);

	table_print(&table, &terminal);
	if (*rest)
		terminal_paragraph(&terminal, TINT_PLAIN, "%s", rest);
	fputc('\n', stream);
	terminal_paragraph(&terminal, TINT_DIM, "%s", recording);
	terminal_paragraph(&terminal, TINT_DIM, "%s", limits_of(costs));
	return NULL;
}

struct error *memory_costs_write_html(FILE *stream, const void *context)
{
	const struct memory_costs *costs = context;
	AUTO_TABLE table = {};
	AUTO_FREE char *rest = tabulate(costs, PAGE_ROWS, &table);

	access_page_begin(stream, "Memory accesses", costs->profile);
	access_page_element(stream, "p", "summary", limits_of(costs));
	fputs("<section class=\"sheet\">", stream);
	access_page_table(stream, &table);
	access_page_element(stream, "p", "muted", rest);
	fputs("</section>\n", stream);
	access_page_end(stream);
	return NULL;
}

static json_t *row_json(const struct memory_costs *costs, const struct memory_row *row)
{
	json_t *object = json_object();

	for (size_t i = 0; i < costs->keys.count; i++)
		json_object_set_new(object, memory_key_names[costs->keys.items[i]],
				    json_text(*row->cells[i] ? row->cells[i] : NULL));
	json_object_update_new(
		object, json_pack("{so so so so so}", "samples", json_figure(row->samples), "share",
				  json_figure(row->samples / costs->samples), "loads",
				  json_figure(row->loads), "stores", json_figure(row->stores),
				  "latency_cycles", json_figure(latency_of(row))));
	return object;
}

struct error *memory_costs_write_json(FILE *stream, const void *context)
{
	const struct memory_costs *costs = context;
	json_auto_t *root = access_recording_json(costs->profile);
	json_t *rows = json_array();

	vector_for_each(row, &costs->rows)
		json_array_append_new(rows, row_json(costs, row));
	json_object_set_new(root, "limits", json_text(limits_of(costs)));
	json_object_set_new(root, "rows", rows);
	return json_write(stream, root);
}
