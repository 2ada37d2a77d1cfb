#include "cli/access_run.h"

#include <ctype.h>

#include "base/text.h"
#include "cli/input.h"
#include "cli/messages.h"
#include "cli/stop_signals.h"
#include "cli/target_flags.h"
#include "profile/pprof.h"

#define STRICT_LOSS_SHARE 0.01

void access_request_deinit(struct access_request *request)
{
	target_options_deinit(&request->target);
	vector_deinit(&request->naming.debug_dirs);
	vector_deinit(&request->outputs);
}

enum {
	OPTION_METHOD = 0x100,
	OPTION_DURATION,
	OPTION_FOCUS,
	OPTION_JSON,
	OPTION_STRICT,
	OPTION_DEBUG_DIR,
	OPTION_VERBOSE,
};

static const struct argp_option flags[] = {
	{ NULL, 'a', NULL, OPTION_HIDDEN, NULL, 0 },
	{ NULL, 0, NULL, 0, "How to sample:", 2 },
	{ "method", OPTION_METHOD, "auto|hardware|timer", 0,
	  "auto, the default, takes the hardware where it opens", 0 },
	{ "event", 'e', "EVENT", 0, "Sample this in place of the PMU's loads and stores", 0 },
	{ "freq", 'F', "HZ", 0, "Samples a second; 999 for the timer, 4000 for hardware", 0 },
	{ "period", 'c', "N", 0, "Sample every Nth event", 0 },
	{ "duration", OPTION_DURATION, "SECONDS", 0,
	  "Stop after this long; a bare number works too", 0 },
	{ "strict", OPTION_STRICT, NULL, 0, "Fail if over 1% of samples were lost", 0 },
	{ "verbose", OPTION_VERBOSE, NULL, 0, "Show libbpf's and the verifier's messages", 0 },
	{ NULL, 0, NULL, 0, "Input and output:", 3 },
	{ "input", 'i', "FILE", 0, "Read a saved recording; needs no root", 0 },
	{ "output", 'o', "FILE", 0,
	  "By ending: .pb.gz or .pprof saves the recording, .html, .json, else text; may be "
	  "repeated",
	  0 },
	{ "json", OPTION_JSON, NULL, 0, "JSON in place of text", 0 },
	{ "focus", OPTION_FOCUS, "RE", 0, "Only what has a variable or a function that matches",
	  0 },
	{ "debug-dir", OPTION_DEBUG_DIR, "DIR", 0, "Look for debug files here too; may be repeated",
	  0 },
	{},
};

static void check_request(const struct access_request *request)
{
	const struct access_options *recorder = &request->recorder;
	const struct target_options *target = &request->target;
	bool has_target = target->launch.command || target->pids.count || target->tids.count ||
			  target->comm || target->cgroup || target->unit || target->container ||
			  target->all || target->has_cpus;

	if (recorder->event && recorder->method == METHOD_TIMER)
		arguments_reject("the timer method takes no --event");
	if (recorder->rate.frequency && recorder->rate.period)
		arguments_reject("give --freq or --period, not both");
	if (request->input &&
	    (has_target || request->duration_ns || recorder->event || recorder->method))
		arguments_reject("--input reads a saved recording, so it takes no target, "
				 "duration, method or event");
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	static const char *const methods[] = { "auto", "hardware", "timer", NULL };
	struct access_request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->target;
		return 0;
	case ARGP_KEY_END:
		check_request(request);
		return 0;
	case ARGP_KEY_ARG:
		if (request->duration_ns ||
		    !(isdigit((unsigned char)*argument) || *argument == '.'))
			arguments_reject("'%s' is not expected here. A program to run goes after "
					 "--, and a saved recording after -i.",
					 argument);
		/* fallthrough */
	case OPTION_DURATION:
		request->duration_ns = argument_duration("--duration", argument);
		return 0;
	case 'a':
		request->target.all = true;
		return 0;
	case OPTION_METHOD:
		request->recorder.method = argument_choice("--method", argument, methods);
		return 0;
	case 'e':
		request->recorder.event = argument;
		return 0;
	case 'F':
		request->recorder.rate.frequency =
			argument_integer("--freq", argument, 1, UINT32_MAX);
		return 0;
	case 'c':
		request->recorder.rate.period =
			argument_integer("--period", argument, 1, INT64_MAX);
		return 0;
	case OPTION_STRICT:
		request->strict = true;
		return 0;
	case OPTION_VERBOSE:
		request->recorder.verbose = true;
		return 0;
	case 'i':
		request->input = argument;
		return 0;
	case 'o':
		vector_push(&request->outputs, argument);
		return 0;
	case OPTION_JSON:
		request->json = true;
		return 0;
	case OPTION_FOCUS:
		request->focus = argument;
		return 0;
	case OPTION_DEBUG_DIR:
		vector_push(&request->naming.debug_dirs, argument_folder("--debug-dir", argument));
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp access_parser = {
	.options = flags,
	.parser = parse_option,
	.children =
		(const struct argp_child[]){
			{ &target_parser, 0, "What to watch (every process by default):", 1 }, {} },
};

static bool saves(const char *path)
{
	return text_ends_with(path, ".pb.gz") || text_ends_with(path, ".pprof");
}

/* The results go to stdout unless a file gets them, or JSON is wanted and no file gets that. */
static bool settle_outputs(struct access_request *request)
{
	bool is_shown = false, uses_stdout = false;

	vector_for_each(path, &request->outputs) {
		is_shown |= !saves(*path) && !(request->json && text_ends_with(*path, ".html"));
		uses_stdout |= !strcmp(*path, "-");
	}
	if (!is_shown)
		vector_push(&request->outputs, "-");
	return uses_stdout || !is_shown;
}

static void announce(const struct access_request *request, const struct target *target,
		     const struct access_recorder *recorder, bool is_piped)
{
	AUTO_FREE char *watched = target_describe(target);
	AUTO_FREE char *event = access_recorder_describe(recorder);
	AUTO_FREE char *length = xasprintf("for %g s", (double)request->duration_ns / SECOND);

	say("Sampling %s on %s, %s.", watched, event,
	    is_piped		 ? PIPE_DURATION_WORDS :
	    request->duration_ns ? length :
	    target->launch	 ? "until the command ends" :
				   "until Ctrl-C");
}

static struct error *record(const struct access_request *request, struct target *target,
			    int signal_fd, struct profile **profile)
{
	bool is_piped = !request->duration_ns && !target->launch &&
			request->target.launch.output_to_stderr && stop_signals_would_end_reader();
	uint64_t duration_ns = is_piped ? PIPE_DURATION : request->duration_ns;
	AUTO(access_recorder) recorder = NULL;

	TRY(access_recorder_create(&request->recorder, target, &recorder));
	access_recorder_start(recorder);
	if (target->launch)
		TRY(launch_release(target->launch));
	announce(request, target, recorder, is_piped);
	return access_recorder_finish(recorder,
				      duration_ns ? clock_now() + duration_ns : UINT64_MAX,
				      signal_fd, &request->naming, profile);
}

static struct error *write_pprof(FILE *stream, const void *profile)
{
	pprof_write(stream, profile);
	return NULL;
}

static struct error *check_losses(const struct profile *profile)
{
	double lost = (double)profile_total_lost(profile);

	if (lost + (double)access_miss_count(profile, MISS_TABLE_FULL) >
	    STRICT_LOSS_SHARE * (lost + profile_total_count(profile)))
		return error_create("over 1%% of the samples were lost, and --strict is set");
	return NULL;
}

static struct error *deliver(const struct access_request *request, const struct access_view *view,
			     const struct access_focus *focus, const struct profile *profile)
{
	vector_for_each(path, &request->outputs) {
		if (saves(*path))
			TRY(output_file_write(*path, write_pprof, profile));
	}
	TRY(view->analyse(profile, focus, view->context));
	vector_for_each(path, &request->outputs) {
		bool is_json = request->json || text_ends_with(*path, ".json");

		if (!saves(*path))
			TRY(output_file_write(*path,
					      text_ends_with(*path, ".html") ? view->html :
					      is_json			     ? view->json :
									       view->text,
					      view->context));
		if (strcmp(*path, "-") != 0)
			say("Wrote %s.", *path);
	}
	say_notes(profile);
	return request->strict ? check_losses(profile) : NULL;
}

static struct error *reopen(const struct access_request *request, struct profile **profile)
{
	TRY(input_read_profile(request->input, &request->naming, profile));
	if (!profile_fact(*profile, PROFILE_FACT_ACCESS_METHOD))
		return error_advise(error_create("%s has no data addresses", request->input),
				    "Record with `bpfprof c2c -o FILE.pb.gz`, or with mem.");
	return NULL;
}

struct error *access_run(struct access_request *request, const struct access_view *view,
			 struct invocation *invocation)
{
	CLEANUP(access_focus_deinit) struct access_focus focus = {};
	AUTO(target) target = NULL;
	AUTO(profile) profile = NULL;
	AUTO_STOP_SIGNALS(signals);

	TRY(access_focus_init(&focus, request->focus));
	request->target.launch.output_to_stderr = settle_outputs(request);
	vector_for_each(path, &request->outputs)
		TRY(output_file_check(*path));
	if (request->input)
		return reopen(request, &profile) ?: deliver(request, view, &focus, profile);
	TRY(target_create(&request->target, &target));
	TRY(stop_signals_catch(&signals));
	TRY(record(request, target, signals.fd, &profile));
	TRY(deliver(request, view, &focus, profile));
	stop_signals_release(&signals);
	if (target->launch)
		invocation->status = launch_finish(target->launch);
	return NULL;
}
