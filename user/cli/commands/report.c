/* bpfprof report: what is hot in a saved profile, who calls it, and how sure that is. */
#include "base/output_file.h"
#include "cli/commands/commands.h"
#include "cli/core/messages.h"
#include "cli/io/next_command.h"
#include "cli/io/view_options.h"
#include "render/report/report_output.h"

enum {
	OPTION_TREE = 0x100,
	OPTION_CALLERS,
	OPTION_INCLUSIVE,
	OPTION_TIMELINE,
};

struct report_request {
	struct view_options view;
	struct report_options report;
};

static void report_request_deinit(struct report_request *request)
{
	view_options_deinit(&request->view);
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct report_request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->view;
		return 0;
	case OPTION_TREE:
		request->report.wants_tree = true;
		break;
	case OPTION_CALLERS:
		request->report.callers_of = argument;
		break;
	case OPTION_INCLUSIVE:
		request->report.by_inclusive = true;
		break;
	case OPTION_TIMELINE:
		request->report.wants_timeline = true;
		break;
	case ARGP_KEY_END:
		if (!request->view.files.count)
			arguments_reject("give a profile to read, or - for standard input");
		if (request->report.wants_tree && request->report.callers_of)
			arguments_reject("--tree and --callers are two views; give one of them");
		if (request->report.wants_timeline &&
		    (request->report.wants_tree || request->report.callers_of))
			arguments_reject("--timeline and a tree are two views; give one of them");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
	request->view.has_table_flag = true;
	return 0;
}

static const struct argp_option flags[] = {
	{ "tree", OPTION_TREE, NULL, 0, "Show the call tree, from the roots down", 0 },
	{ "callers", OPTION_CALLERS, "SYMBOL", 0, "Show who calls that function", 0 },
	{ "timeline", OPTION_TIMELINE, NULL, 0, "Show activity over time, and any bursts", 0 },
	{ "inclusive", OPTION_INCLUSIVE, NULL, 0, "Rank rows by inclusive rather than self cost",
	  0 },
	{},
};

static const struct argp_child children[] = { { &view_parser, 0, NULL, 0 }, {} };

static const struct argp parser = {
	.options = flags,
	.parser = parse_option,
	.children = children,
	.args_doc = "FILE|FOLDER...",
	.doc = "Show where a saved profile's cost is. A FILE is pprof, folded stacks or the text "
	       "of perf script, and - is standard input. Several, and those of a FOLDER, are added "
	       "up.\n"
	       "\n"
	       "Most runs need only:\n"
	       "  --tree, or --callers NAME  who calls what\n"
	       "  --sort dso, comm or pod    rows other than functions\n"
	       "  --timeline                 when the cost fell\n"
	       "  -o FILE.html               a flame graph"
	       "\vExamples:\n"
	       "  bpfprof report app.pb.gz\n"
	       "  bpfprof report app.pb.gz --callers malloc\n"
	       "  bpfprof report app.pb.gz --timeline\n"
	       "  bpfprof report /var/lib/profiles --since 14:05 --until 14:20\n"
	       "  bpfprof report app.pb.gz --sort comm,dso\n"
	       "  bpfprof report app.pb.gz --focus '^parse_' -o parse.html",
};

static struct error *write_text(FILE *stream, const void *report)
{
	struct terminal terminal = terminal_of(stream);

	report_print(&terminal, report);
	return NULL;
}

/* What was read, and how. */
struct reading {
	const struct view_options *view;
	const struct input_sum *sum;
};

static char *annotate_command_for(const void *context, const char *function)
{
	const struct reading *reading = context;

	return next_command_annotate(reading->view, reading->sum, function);
}

static struct error *write_report(const struct report_request *request, const struct input_sum *sum,
				  const char *path)
{
	const struct view_options *view = &request->view;
	struct reading reading = { view, sum };
	struct input_choice choice = view_choose(view, 0, view->files.count);
	AUTO_FREE char *command = next_command_report(view, choice);
	AUTO_FREE char *timeless = next_command_report(
		view, (struct input_choice){ .paths = choice.paths, .count = choice.count });
	struct report_options options = request->report;
	AUTO(report) report = NULL;

	options.keys = view->keys;
	options.style = view->output.style;
	options.least_share = view->least_share;
	options.source = (struct advice_source){
		.annotate_command = annotate_command_for,
		.context = &reading,
		.report_command = command,
		.timeless_command = timeless,
		.spans_by_clock = !choice.time.is_relative && sum->profile->start_ns &&
				  (sum->is_series || time_span_is_set(choice.time.span)),
		.skipped_s = sum->skipped_s,
	};
	TRY(report_create(sum->profile, options, &report));

	json_auto_t *root = view_wants_json(view, path) ? report_to_json(report) : NULL;

	return root ? output_file_write(path, json_write, root) :
		      output_file_write(path, write_text, report);
}

struct error *report_command(struct invocation *invocation)
{
	CLEANUP(report_request_deinit) struct report_request request = {};
	const struct view_options *view = &request.view;
	AUTO_INPUT_SUM sum = {};
	bool has_reported = false;

	arguments_parse(&parser, invocation, &request);
	TRY(view_read(view, view_choose(view, 0, view->files.count), &sum));
	vector_for_each(path, &view->output.paths) {
		bool is_table = view->has_table_flag || view_wants_json(view, *path);
		bool converts = !is_table || output_format_is_named(&view->output, *path);

		TRY(output_file_allow_closed_pipe(
			converts ? output_profile(&view->output, *path, sum.profile) :
				   write_report(&request, &sum, *path)));
		has_reported |= !converts;
	}
	if (!has_reported && view_wants_table_on_stdout(view))
		return output_file_allow_closed_pipe(write_report(&request, &sum, "-"));
	if (!has_reported)
		say_notes(sum.profile);
	return NULL;
}
