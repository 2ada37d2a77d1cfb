/* bpfprof record: samples stacks, and writes the profile. */
#include <ctype.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/output_file.h"
#include "cli/messages.h"
#include "cli/record_output.h"
#include "cli/record_summary.h"
#include "cli/sampling_flags.h"
#include "cli/stop_signals.h"
#include "cli/target_flags.h"

#define STRICT_LOSS_SHARE 0.01

struct record_request {
	struct target_options target;
	struct recorder_options recorder;
	struct output_options output;
	uint64_t duration_ns; /* 0 for no limit */
	const char *stats_path;
	bool strict;
};

static void record_request_deinit(struct record_request *request)
{
	target_options_deinit(&request->target);
	output_options_deinit(&request->output);
}

enum {
	OPTION_DURATION = 0x100,
	OPTION_STATS,
	OPTION_STRICT
};

static const struct argp_option flags[] = {
	{ NULL, 0, NULL, 0, "The run:", 4 },
	{ "duration", OPTION_DURATION, "SECONDS", 0,
	  "Stop after this long; a bare number works too", 0 },
	{ "stats", OPTION_STATS, "FILE", 0, "Write the account of the samples as JSON", 0 },
	{ "strict", OPTION_STRICT, NULL, 0, "Fail if over 1% of samples were lost", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct record_request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->target;
		state->child_inputs[1] = &request->recorder;
		state->child_inputs[2] = &request->output;
		return 0;
	case ARGP_KEY_ARG:
		if (request->duration_ns ||
		    !(isdigit((unsigned char)*argument) || *argument == '.'))
			arguments_reject("'%s' is not expected here. A program to run goes after "
					 "--; --help lists the commands.",
					 argument);
		/* fallthrough */
	case OPTION_DURATION:
		request->duration_ns = argument_duration("--duration", argument);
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

static char *add_commands_to_help(int key, const char *text, void *input)
{
	(void)input;
	return key == ARGP_KEY_HELP_EXTRA ? commands_describe() : (char *)text;
}

static const struct argp parser = {
	.options = flags,
	.parser = parse_option,
	.args_doc = "[SECONDS]\n-- CMD [ARGS...]",
	.doc = "Sample whole stacks, and print them folded."
	       "\vExamples:\n"
	       "  sudo bpfprof --pid 1234 --freq 999 10 | flamegraph.pl > cpu.svg\n"
	       "  sudo bpfprof -o build.folded --user $USER -- make -j8\n"
	       "  sudo bpfprof --container 3f2a9c --duration 30 > web.folded\n",
	.children =
		(const struct argp_child[]){
			{ &target_parser, 0, "What to watch (every process by default):", 1 },
			{ &sampling_parser, 0, "How to sample:", 2 },
			{ &output_parser, 0, "Output:", 3 },
			{},
		},
	.help_filter = add_commands_to_help,
};

/* Ctrl-C would kill the reader too, and there is no other way to end such a run. */
static bool is_typed_into_a_pipe(const struct record_request *request)
{
	return !request->duration_ns && !request->target.launch.command &&
	       output_options_use_stdout(&request->output) && stop_signals_would_end_reader();
}

static void fill_in_defaults(struct record_request *request)
{
	struct ticker_options *ticker = &request->recorder.ticker;
	bool has_command = request->target.launch.command;

	if (!ticker->frequency && !ticker->period)
		ticker->frequency = has_command ? 999 : 99;
	if (!request->output.paths.count)
		vector_push(&request->output.paths, "-");
	request->target.all |= has_command && request->output.has_dash_a;
	request->target.launch.output_to_stderr = output_options_use_stdout(&request->output);
	request->recorder.sampler.no_user_stacks = request->output.style.kernel_only;
	request->recorder.sampler.no_kernel_stacks = request->output.style.user_only;
}

static char *describe_end(const struct record_request *request)
{
	if (is_typed_into_a_pipe(request))
		return xstrdup(PIPE_DURATION_WORDS);
	if (request->duration_ns)
		return xasprintf("for %g s", (double)request->duration_ns / SECOND);
	return xstrdup(request->target.launch.command ? "until the command ends" : "until Ctrl-C");
}

static void announce(const struct record_request *request, const struct target *target,
		     const struct ticker_event *event)
{
	AUTO_FREE char *watched = target_describe(target);
	AUTO_FREE char *end = describe_end(request);
	AUTO_FREE char *rate = event->frequency ?
				       xasprintf("at %g Hz", event->frequency) :
				       xasprintf("every %" PRIu64, request->recorder.ticker.period);

	say("Sampling %s on %s %s, %s.", watched, event->name, rate, end);
}

static struct error *sample(const struct record_request *request, struct target *target,
			    int signal_fd, struct recording *recording)
{
	uint64_t duration_ns = is_typed_into_a_pipe(request) ? PIPE_DURATION : request->duration_ns;
	AUTO(recorder) recorder = NULL;
	enum recorder_wake wake;

	TRY(recorder_create(&request->recorder, target, &recorder));
	recorder_start(recorder);

	uint64_t deadline_ns = duration_ns ? clock_now() + duration_ns : UINT64_MAX;

	if (target->launch)
		TRY(launch_release(target->launch));
	announce(request, target, recorder_event(recorder));
	TRY(recorder_run(recorder, deadline_ns, signal_fd, &wake));
	recorder_stop(recorder);
	return recorder_take(recorder, &request->output.naming, recording);
}

static struct error *check_losses(const struct profile *profile)
{
	double lost = (double)profile_total_lost(profile);

	if (lost > STRICT_LOSS_SHARE * (lost + profile_total_count(profile)))
		return error_create("over 1%% of the samples were lost, and --strict is set");
	return NULL;
}

static struct error *deliver(const struct record_request *request,
			     const struct recording *recording)
{
	AUTO(error) failure = record_output_write(&request->output, recording->profile);

	record_summary_say(recording);
	if (request->stats_path)
		TRY(output_file_write(request->stats_path, record_summary_write_json, recording));
	if (failure)
		return TAKE(failure);
	return request->strict ? check_losses(recording->profile) : NULL;
}

struct error *record_command(struct invocation *invocation)
{
	CLEANUP(record_request_deinit) struct record_request request = {};
	AUTO(target) target = NULL;
	AUTO_STOP_SIGNALS(signals);
	struct recording recording = {};

	request.target.launch.command = arguments_take_command(invocation);
	request.output.precedes_command = request.target.launch.command;
	arguments_parse(&parser, invocation, &request);
	fill_in_defaults(&request);
	TRY(output_options_check(&request.output));
	if (request.stats_path)
		TRY(output_file_check(request.stats_path));
	TRY(target_create(&request.target, &target));
	TRY(stop_signals_catch(&signals));
	TRY(sample(&request, target, signals.fd, &recording));

	AUTO(profile) profile = recording.profile;

	TRY(deliver(&request, &recording));
	stop_signals_release(&signals);
	if (target->launch)
		invocation->status = launch_finish(target->launch);
	return NULL;
}
