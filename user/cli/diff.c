/* bpfprof diff: what changed between two saved profiles, and what is only noise. */
#include "analysis/scaling.h"
#include "analysis/subtraction.h"
#include "base/output_file.h"
#include "cli/messages.h"
#include "cli/view_options.h"
#include "render/comparison_output.h"

enum {
	OPTION_SCALING = 0x100,
	OPTION_SUBTRACT,
};

struct diff {
	struct view_options view;
	enum comparison_kind kind;
	struct profile *profiles[SIDES];
	struct comparison *comparison;
};

static void diff_deinit(struct diff *diff)
{
	comparison_destroy(diff->comparison);
	profile_destroy(diff->profiles[BEFORE]);
	profile_destroy(diff->profiles[AFTER]);
	view_options_deinit(&diff->view);
}

static void set_kind(struct diff *diff, enum comparison_kind kind)
{
	if (diff->kind != COMPARISON_CHANGE && diff->kind != kind)
		arguments_reject("--scaling and --subtract are two comparisons; give one of them");
	diff->kind = kind;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct diff *diff = state->input;

	(void)argument;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &diff->view;
		return 0;
	case OPTION_SCALING:
		set_kind(diff, COMPARISON_SCALING);
		return 0;
	case OPTION_SUBTRACT:
		set_kind(diff, COMPARISON_SUBTRACTION);
		return 0;
	case ARGP_KEY_END:
		if (diff->view.files.count != SIDES)
			arguments_reject("give two profiles: BEFORE and AFTER");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option flags[] = {
	{ "scaling", OPTION_SCALING, NULL, 0,
	  "BEFORE ran on one core and AFTER on many: show what jumped", 0 },
	{ "subtract", OPTION_SUBTRACT, NULL, 0,
	  "BEFORE is an idle busy-poller: take it away from AFTER, and show what is left", 0 },
	{},
};

static const struct argp_child children[] = { { &view_parser, 0, NULL, 0 }, {} };

static const struct argp parser = {
	.options = flags,
	.parser = parse_option,
	.children = children,
	.args_doc = "BEFORE AFTER",
	.doc = "Compare two saved profiles by share and by CPU time, and tell change from noise."
	       "\vExamples:\n"
	       "  bpfprof diff old.pb.gz new.pb.gz\n"
	       "  bpfprof diff old.pb.gz new.pb.gz -o change.html\n"
	       "  bpfprof diff --scaling one-core.pb.gz eight-cores.pb.gz\n"
	       "  bpfprof diff --subtract idle.pb.gz busy.pb.gz -o work.svg",
};

static struct error *compare(struct diff *diff)
{
	struct profile *before = diff->profiles[BEFORE], *after = diff->profiles[AFTER];
	AUTO_FREE char *command = view_report_command(&diff->view, AFTER, 1);
	struct comparison_options options = { diff->view.keys, diff->view.output.style, command };

	if (diff->kind == COMPARISON_SCALING)
		return scaling_compare(before, after, options, NULL, &diff->comparison);
	if (diff->kind == COMPARISON_SUBTRACTION)
		return subtraction_apply(before, after, options, &diff->comparison);
	return comparison_create(before, after, options, &diff->comparison);
}

static struct error *write_text(FILE *stream, const void *context)
{
	const struct diff *diff = context;
	struct terminal terminal = terminal_of(stream);

	comparison_print(&terminal, diff->comparison, diff->view.least_share);
	return NULL;
}

static struct error *write_table(const struct diff *diff, const char *path)
{
	json_auto_t *root = view_wants_json(&diff->view, path) ?
				    comparison_to_json(diff->comparison, diff->view.least_share) :
				    NULL;

	return root ? output_file_write(path, json_write, root) :
		      output_file_write(path, write_text, diff);
}

/* What a subtraction leaves is one profile, so any format can hold it. */
static struct error *write_picture(const struct diff *diff, const char *path)
{
	if (diff->kind == COMPARISON_SUBTRACTION)
		return output_profile(&diff->view.output, path, diff->profiles[AFTER]);
	return output_comparison(&diff->view.output, path, diff->profiles[BEFORE],
				 diff->profiles[AFTER]);
}

struct error *diff_command(struct invocation *invocation)
{
	CLEANUP(diff_deinit) struct diff diff = {};
	bool has_table = false;

	arguments_parse(&parser, invocation, &diff);
	for (enum side side = BEFORE; side < SIDES; side++)
		TRY(view_read(&diff.view, side, 1, &diff.profiles[side]));
	TRY(compare(&diff));
	vector_for_each(path, &diff.view.output.paths) {
		bool is_picture = output_format_is_named(&diff.view.output, *path);

		TRY(is_picture ? write_picture(&diff, *path) : write_table(&diff, *path));
		has_table |= !is_picture;
	}
	if (!has_table && view_wants_table_on_stdout(&diff.view))
		return write_table(&diff, "-");
	for (enum side side = BEFORE; !has_table && side < SIDES; side++)
		say_notes(diff.profiles[side]);
	return NULL;
}
