#include "render/memory/contention_parts.h"

/* The picture with its gaps, and a thread's id after it. */
#define WIDE_PICTURE (LINE_BYTES + LINE_BYTES / WORD_BYTES + 10)

static void draw_thread(const struct terminal *terminal, const struct line_picture *picture,
			const char *gap)
{
	fputs("  ", terminal->stream);
	for (size_t i = 0; i < LINE_BYTES; i++) {
		char byte = picture->bytes[i];

		terminal_write(terminal,
			       byte == 'W' ? TINT_RED :
			       byte == 'r' ? TINT_BLUE :
					     TINT_DIM,
			       (char[]){ byte, 0 }, 1);
		fputs((i + 1) % WORD_BYTES && i + 1 < LINE_BYTES ? "" : gap, terminal->stream);
	}
	fprintf(terminal->stream, "%s%u\n", *gap ? "" : " ", picture->use->task->tid);
}

static void draw_line(const struct terminal *terminal, const struct line_picture *pictures,
		      size_t count)
{
	const char *gap = terminal->width >= WIDE_PICTURE ? " " : "";

	fputs("\n  ", terminal->stream);
	for (int offset = 0; offset < LINE_BYTES; offset += WORD_BYTES)
		fprintf(terminal->stream, "%-*d%s", WORD_BYTES, offset, gap);
	fprintf(terminal->stream, "%sThread\n", *gap ? "" : " ");
	for (size_t i = 0; i < count; i++)
		draw_thread(terminal, &pictures[i], gap);
	fputc('\n', terminal->stream);
}

static void write_line(const struct terminal *terminal, const struct contention *contention,
		       const struct contended_line *line)
{
	CLEANUP(line_view_deinit) struct line_view view = line_view_create(contention, line);

	fputc('\n', terminal->stream);
	terminal_paragraph(terminal, TINT_BOLD, "%td. %s", line - contention->lines.items + 1,
			   view.title);
	draw_line(terminal, view.pictures, view.picture_count);
	table_print(&view.table, terminal);
	if (view.left_out)
		terminal_paragraph(terminal, TINT_DIM, "  %zu cheaper accesses are in --json.",
				   view.left_out);
	fputc('\n', terminal->stream);
	for (size_t i = 0; i < view.picture_count; i++) {
		AUTO_FREE char *stack =
			contention_describe_stack(contention->profile, view.pictures[i].use->stack);

		terminal_paragraph(terminal, TINT_DIM, "  %u: %s", view.pictures[i].use->task->tid,
				   stack);
	}
	terminal_paragraph(terminal, TINT_DIM, "  %s", view.evidence);
	terminal_paragraph(terminal, TINT_YELLOW, "  %s", verdict_words[line->pattern].remedy);
}

struct error *contention_write_text(FILE *stream, const void *context)
{
	const struct contention *contention = context;
	struct terminal terminal = terminal_of(stream);
	AUTO_FREE char *recording = access_describe_recording(contention->profile);
	AUTO_FREE char *limits = contention_describe_limits(contention);
	AUTO_FREE char *outcome = contention_describe_outcome(contention);

	terminal_paragraph(&terminal, TINT_BOLD, "%s", outcome);
	vector_for_each(line, &contention->lines)
		write_line(&terminal, contention, line);
	fputc('\n', stream);
	terminal_paragraph(&terminal, TINT_DIM, "%s", recording);
	terminal_paragraph(&terminal, TINT_DIM, "%s", limits);
	return NULL;
}
