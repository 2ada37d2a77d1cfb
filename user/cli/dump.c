/* bpfprof dump: prints what a pinned sampler has collected. */
#include "base/output_file.h"
#include "capture/recorder_pinned.h"
#include "cli/account_output.h"
#include "cli/messages.h"
#include "cli/output_options.h"
#include "cli/pin_flags.h"
#include "cli/stop_signals.h"

struct dump_request {
	struct pin_flags pin;
	struct output_options output;
	const char *stats_path;
	bool resets;
	bool strict;
};

static void dump_request_deinit(struct dump_request *request)
{
	output_options_deinit(&request->output);
}

enum {
	OPTION_RESET = 0x100,
	OPTION_STATS,
	OPTION_STRICT,
};

static const struct argp_option flags[] = {
	{ "reset", OPTION_RESET, NULL, 0, "Once it is written, take it out of the kernel", 0 },
	{ "stats", OPTION_STATS, "FILE", 0, "Write the account of the samples as JSON", 0 },
	{ "strict", OPTION_STRICT, NULL, 0, "Fail if over 1% of samples were lost", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct dump_request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->pin;
		state->child_inputs[1] = &request->output;
		return 0;
	case OPTION_RESET:
		request->resets = true;
		return 0;
	case OPTION_STATS:
		request->stats_path = argument;
		return 0;
	case OPTION_STRICT:
		request->strict = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp parser = {
	.options = flags,
	.parser = parse_option,
	.args_doc = "NAME",
	.doc = "Print what `bpfprof start NAME` has collected since then, or since the last "
	       "--reset."
	       "\vExamples:\n"
	       "  sudo bpfprof dump web | flamegraph.pl > web.svg\n"
	       "  sudo bpfprof dump web --reset -o web.pb.gz\n",
	.children =
		(const struct argp_child[]){
			{ &pin_parser, 0, NULL, 0 },
			{ &output_parser, 0, "Output:", 1 },
			{},
		},
};

static struct error *write_outputs(const struct dump_request *request,
				   const struct profile *profile)
{
	vector_for_each(path, &request->output.paths) {
		struct error *error = output_profile(&request->output, *path, profile);

		if (error)
			return error_advise(
				error,
				"The samples are still in the kernel; dump them to another place.");
	}
	return NULL;
}

/* An interrupted reset would leave some samples to be dumped twice. */
static struct error *reset(struct recorder *recorder)
{
	AUTO_STOP_SIGNALS(signals);

	TRY(stop_signals_catch(&signals));
	return recorder_reset(recorder);
}

static struct error *summarise(const struct dump_request *request,
			       const struct recording *recording)
{
	AUTO_ACCOUNT account = {};

	account_add(&account, recording);
	account_list_tasks(&account, recording->profile);
	account_say(&account);
	say_notes(recording->profile);
	if (request->stats_path)
		TRY(account_write(&account, request->stats_path));
	return request->strict ? account_check_losses(&account) : NULL;
}

struct error *dump_command(struct invocation *invocation)
{
	CLEANUP(dump_request_deinit) struct dump_request request = { .pin.needs_name = true };
	AUTO(pin) pin = NULL;
	AUTO(recorder) recorder = NULL;
	struct recording recording = {};

	arguments_parse(&parser, invocation, &request);
	if (!request.output.paths.count)
		vector_push(&request.output.paths, "-");
	TRY(output_options_check(&request.output));
	if (request.stats_path)
		TRY(output_options_check_beside(&request.output, "--stats", request.stats_path));
	TRY(pin_open(request.pin.root, request.pin.name, PIN_READ, &pin));
	TRY(recorder_adopt(pin, &(struct recorder_options){ .is_unattended = true }, NULL,
			   &recorder));
	TRY(recorder_read(recorder, request.resets, &request.output.naming, &recording));

	AUTO(profile) profile = recording.profile;

	TRY(write_outputs(&request, profile));
	if (request.resets)
		TRY(reset(recorder));
	return summarise(&request, &recording);
}
