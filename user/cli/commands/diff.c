/* bpfprof diff: what changed between two saved profiles or sets of runs, and what is only noise. */
#include "analysis/diff/scaling.h"
#include "analysis/diff/subtraction.h"
#include "base/output_file.h"
#include "cli/commands/commands.h"
#include "cli/commands/diff_runs.h"
#include "cli/core/messages.h"
#include "cli/io/next_command.h"
#include "cli/io/view_options.h"
#include "render/diff/comparison_output.h"

enum {
	OPTION_SCALING = 0x100,
	OPTION_SUBTRACT,
	OPTION_EARLIER,
};

struct diff {
	struct view_options view;
	struct diff_runs_options runs;
	enum comparison_kind kind;
	uint64_t earlier_ns;
	struct input_choice choices[SIDES];
	struct input_sum sums[SIDES];
	struct comparison *comparison;
};

static void diff_deinit(struct diff *diff)
{
	comparison_destroy(diff->comparison);
	vs_command_deinit(&diff->runs.new_command);
	input_sum_deinit(&diff->sums[BEFORE]);
	input_sum_deinit(&diff->sums[AFTER]);
	view_options_deinit(&diff->view);
}

static void set_kind(struct diff *diff, enum comparison_kind kind)
{
	if (diff->kind != COMPARISON_CHANGE && diff->kind != kind)
		arguments_reject("--scaling and --subtract are two comparisons; give one of them");
	diff->kind = kind;
}

static struct time_span move_back(struct span_choice time, uint64_t distance_ns)
{
	if (distance_ns > time.span.since_ns)
		arguments_reject("the span to compare with would start before %s",
				 time.is_relative ? "the recording; give a later --from" :
						    "1970; give a later --since");
	return (struct time_span){ time.span.since_ns - distance_ns,
				   time.span.until_ns - distance_ns };
}

/* Two arguments are the two sides. Any other number are one series, with two spans in it. */
static void choose_sides(struct diff *diff)
{
	const struct view_options *view = &diff->view;
	struct span_choice time = view->time.choice;
	uint64_t length_ns = time_span_length(time.span);
	bool is_pair = view->files.count == SIDES;
	bool has_bounds = view->time.since || (view->time.from && view->time.to);

	if (!view->files.count || (!is_pair && !has_bounds))
		arguments_reject(
			"give two profiles: BEFORE and AFTER; or a folder and --since; or a "
			"file, --from and --to");
	if (diff->earlier_ns && !has_bounds)
		arguments_reject("--earlier moves the span that --since starts; give that too");
	if (!is_pair && diff->earlier_ns && diff->earlier_ns < length_ns)
		arguments_reject(
			"the two spans would overlap; make --earlier at least as long as they are");
	for (enum side side = BEFORE; side < SIDES; side++)
		diff->choices[side] = is_pair ? view_choose(view, side, 1) :
						view_choose(view, 0, view->files.count);
	diff->choices[BEFORE].time.span = move_back(time, diff->earlier_ns ?:
								  is_pair  ? 0 :
									     length_ns);
	if (!is_pair)
		diff->choices[BEFORE].time.excluded = time.span;
}

static void check_runs(const struct diff *diff)
{
	const struct view_options *view = &diff->view;

	if (diff->kind != COMPARISON_CHANGE || diff->earlier_ns || view->time.since ||
	    view->time.until)
		arguments_reject("runs are compared whole, so --scaling, --subtract, --earlier, "
				 "--since and --until do not apply");
	if (diff->runs.repeats && view->files.count)
		arguments_reject("'%s' is not expected here. The old command goes after --.",
				 view->files.items[0]);
	if (diff->runs.repeats && (view->value || view->time.from || view->time.to))
		arguments_reject("--value, --from and --to apply to saved runs; keep them with "
				 "--output-dir, and give those flags to --runs");
	if (!diff->runs.repeats && view->files.count != SIDES)
		arguments_reject("give two folders of runs: BEFORE and AFTER");
	vector_for_each(path, &view->output.paths) {
		if (output_format_is_named(&view->output, *path))
			arguments_reject("a comparison of runs is a table: text, .json or .md. To "
					 "draw the two folders, leave out --runs and --fail-above");
	}
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct diff *diff = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &diff->view;
		state->child_inputs[1] = &diff->runs;
		return 0;
	case OPTION_SCALING:
		set_kind(diff, COMPARISON_SCALING);
		return 0;
	case OPTION_SUBTRACT:
		set_kind(diff, COMPARISON_SUBTRACTION);
		return 0;
	case OPTION_EARLIER:
		diff->earlier_ns = argument_duration("--earlier", argument);
		return 0;
	case ARGP_KEY_END:
		if (diff_runs_are_wanted(&diff->runs))
			check_runs(diff);
		else
			choose_sides(diff);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option flags[] = {
	{ "earlier", OPTION_EARLIER, "TIME", 0,
	  "Compare the span with the one this much earlier, as in 1d, rather than just before", 0 },
	{ "scaling", OPTION_SCALING, NULL, 0,
	  "BEFORE ran on one core and AFTER on many: show what jumped", 0 },
	{ "subtract", OPTION_SUBTRACT, NULL, 0,
	  "BEFORE is an idle busy-poller: take it away from AFTER, and show what is left", 0 },
	{},
};

static const struct argp_child children[] = {
	{ &view_parser, 0, NULL, 0 },
	{ &diff_runs_parser, 0, "Repeated runs:", 3 },
	{},
};

static const struct argp parser = {
	.options = flags,
	.parser = parse_option,
	.children = children,
	.args_doc = "BEFORE AFTER\nFOLDER --since TIME [--until TIME]\n--runs BEFORE AFTER\n"
		    "-r N --vs 'NEW CMD' -- OLD CMD",
	.doc = "Compare two saved profiles by share and by CPU time, and tell change from noise. "
	       "Either may be a folder. With one folder, compare a span with the equally long one "
	       "before it. With repeated runs, allow for the noise between runs, and guard a "
	       "build.\n"
	       "\n"
	       "Most runs need only:\n"
	       "  -o FILE.html               a flame graph of the change\n"
	       "  -r 10 --vs 'NEW CMD'       record and compare two commands\n"
	       "  --fail-above 5             with those, exit with 3 if it got 5% slower"
	       "\vExamples:\n"
	       "  bpfprof diff old.pb.gz new.pb.gz\n"
	       "  bpfprof diff old.pb.gz new.pb.gz -o change.html\n"
	       "  sudo bpfprof diff -r 10 --fail-above 5 --vs './new data' -- ./old data\n"
	       "  bpfprof diff --runs before after --format markdown\n"
	       "  bpfprof diff /var/lib/profiles --since 14:05 --until 14:20\n"
	       "  bpfprof diff /var/lib/profiles --since 1h --earlier 1d\n"
	       "  bpfprof diff app.pb.gz --from 3 --to 3.2\n"
	       "  bpfprof diff --scaling one-core.pb.gz eight-cores.pb.gz\n"
	       "  bpfprof diff --subtract idle.pb.gz busy.pb.gz -o work.svg",
};

/* The sum of six runs is not to be held against the sum of three. */
static void even_out_runs(struct diff *diff)
{
	size_t before = diff->sums[BEFORE].runs, after = diff->sums[AFTER].runs;

	if (diff->view.files.count != SIDES || !before || !after || before + after == SIDES)
		return;
	for (enum side side = BEFORE; before != after && side < SIDES; side++)
		measure_set_runs(diff->sums[side].profile, diff->sums[side].runs);
	profile_add_note(
		diff->sums[AFTER].profile,
		"Each file is taken for one run, and costs are %s. Add --runs to allow for "
		"the noise between them.",
		before == after ? "their sums" : "those of a mean run");
}

static struct error *compare(struct diff *diff)
{
	struct profile *before = diff->sums[BEFORE].profile, *after = diff->sums[AFTER].profile;
	AUTO_FREE char *command = next_command_report(&diff->view, diff->choices[AFTER]);
	struct comparison_options options = { diff->view.keys, diff->view.output.style, command };

	if (diff->kind == COMPARISON_SCALING)
		return scaling_compare(before, after, options, NULL, &diff->comparison);
	if (diff->kind == COMPARISON_SUBTRACTION)
		return subtraction_apply(before, after, options, &diff->comparison);
	return comparison_create(before, after, options, &diff->comparison);
}

static void print_table(const struct terminal *terminal, const void *context)
{
	const struct diff *diff = context;

	comparison_print(terminal, diff->comparison, diff->view.least_share);
}

static json_t *table_to_json(const void *context)
{
	const struct diff *diff = context;

	return comparison_to_json(diff->comparison, diff->view.least_share);
}

static struct error *write_table(const struct diff *diff, const char *path)
{
	return view_write_table(&diff->view, path,
				(struct view_table){ print_table, table_to_json, diff });
}

/* What a subtraction leaves is one profile, so any format can hold it. */
static struct error *write_picture(const struct diff *diff, const char *path)
{
	if (diff->kind == COMPARISON_SUBTRACTION)
		return output_profile(&diff->view.output, path, diff->sums[AFTER].profile);
	return output_comparison(&diff->view.output, path, diff->sums[BEFORE].profile,
				 diff->sums[AFTER].profile);
}

struct error *diff_command(struct invocation *invocation)
{
	CLEANUP(diff_deinit) struct diff diff = { .view.output.offers_markdown = true };
	bool has_table = false;

	diff_runs_take_command(&diff.runs, invocation);
	arguments_parse(&parser, invocation, &diff);
	if (diff_runs_are_wanted(&diff.runs))
		return diff_runs(&diff.runs, &diff.view, &invocation->status);
	for (enum side side = BEFORE; side < SIDES; side++)
		TRY(view_read(&diff.view, diff.choices[side], &diff.sums[side]));
	if (diff.kind == COMPARISON_CHANGE)
		even_out_runs(&diff);
	TRY(compare(&diff));
	vector_for_each(path, &diff.view.output.paths) {
		bool is_picture = output_format_is_named(&diff.view.output, *path);

		TRY(output_file_allow_closed_pipe(is_picture ? write_picture(&diff, *path) :
							       write_table(&diff, *path)));
		has_table |= !is_picture;
	}
	if (!has_table && view_wants_table_on_stdout(&diff.view))
		return write_table(&diff, "-");
	for (enum side side = BEFORE; !has_table && side < SIDES; side++)
		say_notes(diff.sums[side].profile);
	return NULL;
}
