#include "cli/io/stat_output.h"

#include <errno.h>
#include <string.h>

#include "analysis/stat/stat_verdicts.h"
#include "base/output_file.h"
#include "cli/io/next_command.h"
#include "render/stat/stat_render.h"

struct totals {
	const struct stat_output *output;
	const struct stat_side *side, *second;
	struct stat_comparison comparison;
};

void stat_output_deinit(struct stat_output *output)
{
	cleanup_fclose(&output->interval_buffer);
}

static void write_json_line(FILE *stream, const json_t *root)
{
	json_dumpf(root, stream, JSON_REAL_PRECISION(15));
	fputc('\n', stream);
}

struct error *stat_output_interval(struct stat_output *output, const struct stat_counts *counts,
				   double time_s)
{
	bool is_live = !strcmp(output->request->path, "-");

	if (!is_live && !output->interval_buffer && !(output->interval_buffer = tmpfile()))
		return error_create("cannot make a temporary file: %m");

	struct terminal terminal = terminal_of(is_live ? stdout : output->interval_buffer);

	if (output->request->json) {
		json_auto_t *root = stat_counts_to_json(counts, NULL);

		json_object_set_new(root, "time_s", json_real(time_s));
		write_json_line(terminal.stream, root);
	} else {
		stat_counts_print_interval(&terminal, counts, time_s);
	}
	if (!fflush(terminal.stream) && !ferror(terminal.stream))
		return NULL;
	output->reader_has_left = errno == EPIPE;
	return output->reader_has_left ? NULL : error_create("cannot write the output: %m");
}

static struct advice verdicts_of(const struct totals *totals, const struct stat_side *side)
{
	AUTO_FREE char *target = next_command_target(&side->options);
	struct advice verdicts = {};

	stat_verdicts_add(&side->counts, target, totals->output->request->topdown, &verdicts);
	return verdicts;
}

static json_t *side_to_json(const struct totals *totals, const struct stat_side *side)
{
	AUTO_ADVICE verdicts = verdicts_of(totals, side);
	json_t *root = json_pack("{so sb}", "target", json_text(side->title), "user_only",
				 side->is_user_only);

	json_object_update_new(root, stat_counts_to_json(&side->counts, &verdicts));
	return root;
}

static struct error *write_json(FILE *stream, const struct totals *totals)
{
	json_auto_t *root = side_to_json(totals, totals->side);

	if (totals->second) {
		json_object_set_new(root, "vs", side_to_json(totals, totals->second));
		json_object_set_new(root, "comparison",
				    stat_comparison_to_json(&totals->comparison));
	}
	if (!totals->output->request->interval_ns)
		return json_write(stream, root);
	write_json_line(stream, root);
	return NULL;
}

static void print_side(const struct terminal *terminal, const struct totals *totals,
		       const struct stat_side *side, const char *label)
{
	AUTO_ADVICE verdicts = verdicts_of(totals, side);
	AUTO_FREE char *title = xasprintf("%s %.200s", label, side->title);

	stat_counts_print(terminal, title, &side->counts, &verdicts);
}

static void write_text(FILE *stream, const struct totals *totals)
{
	struct terminal terminal = terminal_of(stream);

	if (totals->output->request->interval_ns)
		fputc('\n', stream);
	print_side(&terminal, totals, totals->side, totals->second ? "First," : "Counts of");
	if (!totals->second)
		return;
	fputc('\n', stream);
	print_side(&terminal, totals, totals->second, "Second,");
	fputc('\n', stream);
	stat_comparison_print(&terminal, &totals->comparison);
}

static struct error *write_totals(FILE *stream, const void *context)
{
	const struct totals *totals = context;
	FILE *interval_buffer = totals->output->interval_buffer;
	char block[BUFSIZ];

	if (interval_buffer)
		rewind(interval_buffer);
	for (size_t size;
	     interval_buffer && (size = fread(block, 1, sizeof(block), interval_buffer));)
		fwrite(block, 1, size, stream);
	if (totals->output->request->json)
		return write_json(stream, totals);
	write_text(stream, totals);
	return NULL;
}

static const char *why_incomparable(const struct stat_side *first, const struct stat_side *second)
{
	if (first->failed_runs && second->failed_runs)
		return "both commands failed, so they may not have done their work";
	if (first->failed_runs)
		return "the first command failed, so it may not have done its work";
	if (second->failed_runs)
		return "the second command failed, so it may not have done its work";
	if (first->was_cut_short || second->was_cut_short)
		return "a run was cut short before its command ended";
	return NULL;
}

struct error *stat_output_totals(struct stat_output *output, const struct stat_side *side,
				 const struct stat_side *second)
{
	struct totals totals = { output, side, second, {} };

	if (second)
		stat_comparison_init(&totals.comparison, &side->counts, &second->counts,
				     why_incomparable(side, second));

	struct error *error = output_file_write(output->request->path, write_totals, &totals);

	if (output->request->interval_ns)
		error = output_file_allow_closed_pipe(error);
	stat_comparison_deinit(&totals.comparison);
	return error;
}
