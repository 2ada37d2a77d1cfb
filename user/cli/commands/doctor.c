/* bpfprof doctor: what works here, what does not, and the remedy. */
#include <sys/utsname.h>

#include "base/output_file.h"
#include "capture/doctor/checkup.h"
#include "capture/host/procfs.h"
#include "cli/commands/commands.h"
#include "cli/core/arguments.h"
#include "cli/flags/sampling_flags.h"
#include "render/common/json.h"
#include "render/common/table.h"

struct doctor_request {
	struct checkup_options checkup;
	bool json;
};

enum {
	OPTION_JSON = 0x100,
	OPTION_UNSAFE_KERNEL,
};

static const struct {
	const char *word;
	enum tint tint;
} statuses[] = {
	[CHECK_WORKS] = { "works", TINT_GREEN },       [CHECK_LIMITED] = { "limited", TINT_YELLOW },
	[CHECK_FAILS] = { "fails", TINT_RED },	       [CHECK_ABSENT] = { "absent", TINT_DIM },
	[CHECK_NOT_TRIED] = { "not tried", TINT_DIM },
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct doctor_request *request = state->input;

	if (key == ARGP_KEY_ARG)
		arguments_reject("doctor takes no argument, such as '%s'", argument);
	else if (key == OPTION_JSON)
		request->json = true;
	else if (key == 'p')
		request->checkup.pid = argument_integer("--pid", argument, 1, INT32_MAX);
	else if (key == OPTION_UNSAFE_KERNEL)
		request->checkup.allows_unsafe_kernel = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp_option flags[] = {
	{ "pid", 'p', "N", 0, "Also say which language runtime this process has", 0 },
	{ "json", OPTION_JSON, NULL, 0, "Print JSON", 0 },
	UNSAFE_KERNEL_FLAG(OPTION_UNSAFE_KERNEL),
	{},
};

static const struct argp parser = {
	.options = flags,
	.parser = parse_option,
	.doc = "Try each feature on this machine, as this user, and give the remedy for those that "
	       "fail. It profiles only itself and changes nothing. The exit status is 1 if stacks "
	       "cannot be recorded."
	       "\vExamples:\n"
	       "  sudo bpfprof doctor\n"
	       "  sudo bpfprof doctor --pid 1234",
};

static json_t *check_to_json(const struct check *check)
{
	const struct found_runtime *runtime = &check->runtime;
	json_t *object =
		json_pack("{ss ss so so}", "id", check->id, "status", statuses[check->status].word,
			  "detail", json_text(check->detail), "remedy", json_text(check->remedy));

	if (runtime->name)
		json_object_update_new(object, json_pack("{ss so so}", "runtime", runtime->name,
							 "version", json_text(runtime->version),
							 "path", json_text(runtime->path)));
	return object;
}

static struct error *write_json(FILE *stream, const void *argument)
{
	const struct checkup *checkup = argument;
	json_t *checks = json_array();
	struct utsname system;

	uname(&system);
	vector_for_each(check, &checkup->checks)
		json_array_append_new(checks, check_to_json(check));

	json_auto_t *root = json_pack("{so so sI so}", "kernel", json_text(system.release), "arch",
				      json_text(system.machine), "cpus",
				      (json_int_t)sysconf(_SC_NPROCESSORS_ONLN), "checks", checks);

	return json_write(stream, root);
}

static void print_remedies(const struct checkup *checkup, const struct terminal *terminal)
{
	bool is_first = true;

	vector_for_each(check, &checkup->checks) {
		if (!check->remedy)
			continue;
		if (is_first)
			fputc('\n', terminal->stream);
		is_first = false;
		terminal_paragraph(terminal, TINT_PLAIN, "%s: %s", check->title, check->remedy);
	}
}

static struct error *write_text(FILE *stream, const void *argument)
{
	const struct checkup *checkup = argument;
	struct terminal terminal = terminal_of(stream);
	long cpus = sysconf(_SC_NPROCESSORS_ONLN);
	AUTO_TABLE table = {};
	struct utsname system;

	uname(&system);
	terminal_paragraph(&terminal, TINT_BOLD, "Linux %s on %s, %ld CPU%s", system.release,
			   system.machine, cpus, cpus == 1 ? "" : "s");
	fputc('\n', stream);
	table_add_column(&table, "", COLUMN_WORD, COLUMN_ESSENTIAL);
	table_add_column(&table, "", COLUMN_WORD, COLUMN_ESSENTIAL);
	table_add_column(&table, "", COLUMN_TEXT, COLUMN_ESSENTIAL);
	vector_for_each(check, &checkup->checks) {
		table_add_cell(&table, TINT_PLAIN, "%s", check->title);
		table_add_cell(&table, statuses[check->status].tint, "%s",
			       statuses[check->status].word);
		table_add_cell(&table, TINT_PLAIN, "%s", check->detail);
	}
	table_print(&table, &terminal);
	print_remedies(checkup, &terminal);
	return NULL;
}

struct error *doctor_command(struct invocation *invocation)
{
	struct doctor_request request = {};

	arguments_parse(&parser, invocation, &request);
	if (request.checkup.pid &&
	    !procfs_read_status(request.checkup.pid, &(struct task_status){}))
		return error_create("there is no process %u", request.checkup.pid);

	AUTO(checkup) checkup = checkup_run(&request.checkup);

	if (checkup->checks.items[0].status == CHECK_FAILS)
		invocation->status = EXIT_FAILURE;
	return output_file_show("-", request.json ? write_json : write_text, checkup);
}
