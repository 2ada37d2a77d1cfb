/* The parts of the HTML pages of c2c and mem, which need no script of their own. */
#include "render/common/page.h"
#include "render/memory/access_parts.h"

static const struct page_asset *const styles[] = { &asset_accesses_css, NULL };
static const struct page_asset *const scripts[] = { NULL };

void access_page_element(FILE *stream, const char *tag, const char *style, const char *text)
{
	fprintf(stream, "<%s class=\"%s\">", tag, style);
	markup_write(stream, text);
	fprintf(stream, "</%s>", tag);
}

void access_page_begin(FILE *stream, const char *title, const struct profile *profile)
{
	AUTO_FREE char *recording = access_describe_recording(profile);

	page_begin(stream, &(struct page){ title, styles, scripts });
	access_page_element(stream, "p", "summary", recording);
	vector_for_each(note, &profile->notes)
		access_page_element(stream, "p", "remarks", profile_string(profile, *note));
}

void access_page_end(FILE *stream)
{
	page_begin_data(stream);
	fputs("null", stream);
	page_end(stream, &(struct page){ NULL, styles, scripts });
}

static bool is_empty_column(const struct table *table, size_t column)
{
	for (size_t i = column; i < table->cells.count; i += table->columns.count) {
		if (*table->cells.items[i].text)
			return false;
	}
	return true;
}

void access_page_table(FILE *stream, const struct table *table)
{
	size_t width = table->columns.count;

	fputs("<div class=\"rows\"><table>", stream);
	for (size_t row = 0; row <= table->cells.count / width; row++) {
		fputs("<tr>", stream);
		for (size_t i = 0; i < width; i++) {
			const struct table_column *column = &table->columns.items[i];

			if (!is_empty_column(table, i))
				access_page_element(
					stream, row ? "td" : "th",
					column->kind == COLUMN_FIGURE ? "right" : "left",
					row ? table->cells.items[(row - 1) * width + i].text :
					      column->title);
		}
		fputs("</tr>\n", stream);
	}
	fputs("</table></div>\n", stream);
}
