#include "render/memory/contention_parts.h"

static void draw_thread(FILE *stream, const struct contention *contention,
			const struct line_picture *picture)
{
	AUTO_FREE char *thread = contention_describe_thread(contention, picture->use);

	access_page_element(stream, "span", "one-line", thread);
	for (int word = 0; word < LINE_BYTES; word += WORD_BYTES) {
		fputs("<span class=\"word\">", stream);
		for (const char *byte = picture->bytes + word;
		     byte < picture->bytes + word + WORD_BYTES; byte++)
			fputs(*byte == 'W' ? "<i class=\"written\">W</i>" :
			      *byte == 'r' ? "<i class=\"read\">r</i>" :
					     "<i></i>",
			      stream);
		fputs("</span>\n", stream);
	}
}

static void write_line(FILE *stream, const struct contention *contention,
		       const struct contended_line *line)
{
	CLEANUP(line_view_deinit) struct line_view view = line_view_create(contention, line);

	fputs("<section class=\"sheet\">", stream);
	access_page_element(stream, "h2", "", view.title);
	fputs("<div class=\"picture\"><span class=\"muted\">Thread</span>", stream);
	for (int offset = 0; offset < LINE_BYTES; offset += WORD_BYTES)
		fprintf(stream, "<span class=\"muted\">%d</span>", offset);
	for (size_t i = 0; i < view.picture_count; i++)
		draw_thread(stream, contention, &view.pictures[i]);
	fputs("</div>\n", stream);
	access_page_table(stream, &view.table);
	if (view.left_out)
		fprintf(stream, "<p class=\"muted\">%zu cheaper accesses are in --json.</p>",
			view.left_out);
	for (size_t i = 0; i < view.picture_count; i++) {
		AUTO_FREE char *stack =
			contention_describe_stack(contention->profile, view.pictures[i].use->stack);
		AUTO_FREE char *text = xasprintf("%u: %s", view.pictures[i].use->task->tid, stack);

		access_page_element(stream, "p", "stack", text);
	}
	access_page_element(stream, "p", "muted", view.evidence);
	access_page_element(stream, "p", "remedy", verdict_words[line->pattern].remedy);
	fputs("</section>\n", stream);
}

struct error *contention_write_html(FILE *stream, const void *context)
{
	const struct contention *contention = context;
	AUTO_FREE char *limits = contention_describe_limits(contention);
	AUTO_FREE char *outcome = contention_describe_outcome(contention);

	access_page_begin(stream, "Cache-line contention", contention->profile);
	access_page_element(stream, "p", "summary", limits);
	access_page_element(stream, "p", "outcome", outcome);
	vector_for_each(line, &contention->lines)
		write_line(stream, contention, line);
	access_page_end(stream);
	return NULL;
}
