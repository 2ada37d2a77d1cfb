/* bpfprof serve: the agent, on pinned state. */

#include "agent/agent.h"
#include "base/clock.h"
#include "capture/recorder/recorder_pinned.h"
#include "cli/commands/commands.h"
#include "cli/core/messages.h"
#include "cli/core/stop_signals.h"
#include "cli/flags/pin_flags.h"
#include "cli/flags/push_flags.h"
#include "cli/flags/sampling_flags.h"
#include "cli/flags/target_flags.h"
#include "cli/io/sample_totals_output.h"
#include "cli/io/window_folder.h"
#include "profile/formats/text_lines.h"

#define USUAL_ADDRESS "127.0.0.1:9777"
#define USUAL_NAME "serve"
/* A window must be able to wait out an outage before it is too old to be taken. */
#define LONGEST_PUSHED_WINDOW (QUEUE_MOST_AGE_SECONDS / 2 * SECOND)

struct serve_request {
	struct pin_flags pin;
	struct target_options target;
	struct recorder_options recorder;
	struct output_options output;
	struct window_folder windows;
	struct http_options http;
	struct push_options push;
	const char *token_path;
	char *token;
	bool token_has_more; /* words after it, as when the file starts with a title or "Bearer" */
};

static void serve_request_deinit(struct serve_request *request)
{
	target_options_deinit(&request->target);
	output_options_deinit(&request->output);
	window_folder_deinit(&request->windows);
	push_options_deinit(&request->push);
	free(request->token);
}

enum {
	OPTION_NAME = 0x100,
	OPTION_LISTEN,
	OPTION_TOKEN_FILE,
	OPTION_INSECURE,
};

static const struct argp_option flags[] = {
	{ "name", OPTION_NAME, "NAME", 0,
	  "The pinned sampler to take over, or to make (" USUAL_NAME ")", 0 },
	{ "listen", OPTION_LISTEN, "ADDR:PORT", 0, "Where to listen (" USUAL_ADDRESS ")", 0 },
	{ "token-file", OPTION_TOKEN_FILE, "FILE", 0, "Demand the token on this file's first line",
	  0 },
	{ "insecure", OPTION_INSECURE, NULL, 0, "Listen off loopback with no token", 0 },
	{},
};

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct serve_request *request = state->input;

	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &request->pin;
		state->child_inputs[1] = &request->target;
		state->child_inputs[2] = &request->recorder;
		state->child_inputs[3] = &request->windows;
		state->child_inputs[4] = &request->output;
		state->child_inputs[5] = &request->push;
		return 0;
	case OPTION_NAME:
		request->pin.name = argument;
		return 0;
	case OPTION_LISTEN:
		request->http.address = argument;
		return 0;
	case OPTION_TOKEN_FILE:
		request->token_path = argument;
		return 0;
	case OPTION_INSECURE:
		request->http.is_insecure = true;
		return 0;
	case ARGP_KEY_END:
		request->push.labels = request->recorder.labels;
		if (request->output.paths.count)
			arguments_reject("an agent has no one result for -o; use --output-dir");
		if (request->push.client.url &&
		    request->windows.interval_ns > LONGEST_PUSHED_WINDOW)
			arguments_reject(
				"with --push, --interval is at most 30m, as receivers refuse "
				"what began an hour ago");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp parser = {
	.options = flags,
	.parser = parse_option,
	.doc = "Sample all the time, and serve /debug/pprof/profile?seconds=N, /metrics, and a "
	       "flame graph at /.\n"
	       "\n"
	       "Most runs need only:\n"
	       "  --output-dir DIR           keep a file for each minute; -o does not apply\n"
	       "  --keep N                   and only the newest N of those\n"
	       "  --push URL                 send each to an OpenTelemetry collector"
	       "\vExamples:\n"
	       "  sudo bpfprof serve\n"
	       "  go tool pprof 'http://" USUAL_ADDRESS "/debug/pprof/profile?seconds=10'\n"
	       "  sudo bpfprof serve --output-dir /var/lib/bpfprof --keep 1440\n"
	       "  sudo bpfprof serve --push http://localhost:4318 --label region=eu\n",
	.children =
		(const struct argp_child[]){
			{ &pin_parser, 0, NULL, 0 },
			{ &target_parser, 0, "What to watch (every process by default):", 1 },
			{ &sampling_parser, 0, "How to sample:", 2 },
			{ &window_parser, 0, "Windows:", 3 },
			{ &output_parser, 0, "What frames show:", 4 },
			{ &push_parser, 0, "Where to send windows:", 5 },
			{},
		},
};

static struct error *read_token_line(void *context, size_t number, char *line, char *end)
{
	struct serve_request *request = context;

	(void)number, (void)end;
	for (char *word; (word = strsep(&line, " \t\r")) && *word != '#';) {
		if (*word && request->token)
			request->token_has_more = true;
		else if (*word)
			request->token = xstrdup(word);
	}
	return NULL;
}

static struct error *read_token(struct serve_request *request)
{
	TRY(text_lines_read_file(request->token_path, read_token_line, request));

	const char *token = request->token;

	if (!token ||
	    token[strspn(token,
			 "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~+/=")])
		return error_advise(
			error_create(
				"%s does not start with a token of letters, digits and -._~+/=",
				request->token_path),
			"Make one with `openssl rand -hex 32`.");
	if (request->token_has_more)
		say("%s has more than one word. Only the first is the token.", request->token_path);
	request->http.token = token;
	return NULL;
}

static struct error *open_recorder(struct serve_request *request, struct pin *pin,
				   struct target *target, struct recorder **recorder)
{
	struct recorder_options *options = &request->recorder;

	options->has_windows = options->is_timed = true;
	options->saves_wakeups = !pin->header || pin->header->belongs_to_agent;
	options->naming = &request->output.naming;
	options->max_samples = request->windows.max_samples;
	if (pin->header) {
		TRY(recorder_check_adoption(pin, options, target));
		request->target.has_cpus = pin->header->has_cpus;
		request->target.cpus = pin->header->cpus;
		return recorder_adopt(pin, options, target, recorder);
	}
	sampling_options_settle(options, false, request->output.style);
	options->will_be_pinned = true;
	TRY(recorder_create(options, target, recorder));
	recorder_start(*recorder);
	return recorder_pin(*recorder, pin);
}

static void save_window(struct serve_request *request, struct agent *agent,
			const struct profile *window)
{
	AUTO_FREE char *path = window_folder_add(&request->windows, &request->output, window, NULL);

	if (path)
		past_add_file(&agent->past, path, window);
}

static struct error *close_window(struct serve_request *request, struct agent *agent)
{
	AUTO(profile) window = NULL;

	TRY(agent_close_window(agent, &window));
	if (request->windows.path)
		save_window(request, agent, window);
	if (agent->pusher)
		pusher_add(agent->pusher, window);
	return NULL;
}

/* The agent's watches in the recorder's loop. */
struct serving {
	struct agent *agent;
	struct http_server *server;
	struct loop_watch *http, *pending;
};

static struct error *handle_http(void *context)
{
	struct serving *serving = context;

	serving->http->due_ns = http_server_work(serving->server);
	serving->pending->due_ns = agent_next_work(serving->agent);
	return NULL;
}

static struct error *answer_pending(void *context)
{
	struct serving *serving = context;

	TRY(agent_work(serving->agent));
	return handle_http(serving);
}

static struct error *run(struct serve_request *request, struct agent *agent,
			 struct http_server *server, const struct stop_signals *signals)
{
	struct event_loop *loop = recorder_loop(agent->recorder);
	struct serving serving = { .agent = agent, .server = server };
	uint64_t interval_ns = request->windows.interval_ns ?: DEFAULT_INTERVAL;
	uint64_t closes_ns = window_next_close(interval_ns);

	event_loop_watch(loop, signals->fd, NULL, NULL);
	serving.http = event_loop_watch(loop, http_server_fd(server), handle_http, &serving);
	serving.pending = event_loop_watch(loop, -1, answer_pending, &serving);
	for (;;) {
		enum recorder_wake wake;

		/* Closing a window may have answered a request. */
		TRY(handle_http(&serving));
		TRY(recorder_run(agent->recorder, closes_ns, &wake));

		int signal = stop_signals_take(signals);

		if (wake == WAKE_TARGET_ENDED || (signal && signal != SIGUSR1 && signal != SIGUSR2))
			return NULL;
		if (wake == WAKE_WINDOW_FULL || signal == SIGUSR2 || clock_now() >= closes_ns) {
			closes_ns = window_next_close(interval_ns);
			TRY(close_window(request, agent));
		}
	}
}

static struct error *serve(struct serve_request *request, struct target *target,
			   const struct stop_signals *signals)
{
	AUTO(pusher) pusher = NULL;
	AUTO(http_server) server = NULL;
	AUTO(pin) pin = NULL;
	AUTO(recorder) recorder = NULL;
	CLEANUP(agent_deinit) struct agent agent = {};
	bool saves_pprof = !strcmp(output_ending(&request->output, ".pb.gz"), ".pb.gz");

	request->http.handle = agent_handle;
	request->http.context = &agent;
	if (request->push.client.url)
		TRY(pusher_create(&request->push, request->windows.path, say, &pusher));
	TRY(http_server_create(&request->http, &server));
	TRY(pin_flags_open(&request->pin, PIN_SERVE, &pin));
	TRY(open_recorder(request, pin, target, &recorder));
	agent_init(&agent, recorder, &request->output.naming, request->output.style,
		   pin->header->time != TIME_ON_CPU, saves_pprof ? request->windows.path : NULL);
	say("Sampling %s on %s, pinned as %s. Listening on %s", pin->header->target,
	    pin->header->rate, pin->name, http_server_url(server));
	agent.pusher = pusher;
	if (pusher)
		pusher_start(pusher, recorder_loop(recorder));
	TRY(run(request, &agent, server, signals));
	/* What `start` pinned goes on, so samples that would go nowhere are best left there. */
	if (request->windows.path || pusher || pin->header->belongs_to_agent) {
		TRY(close_window(request, &agent));
		sample_totals_say(&agent.totals);
	}
	if (pin->header->belongs_to_agent)
		TRY(pin_remove(pin));
	if (pusher)
		pusher_finish(pusher);
	return window_folder_finish(&request->windows, &request->output);
}

struct error *serve_command(struct invocation *invocation)
{
	CLEANUP(serve_request_deinit)
	struct serve_request request = { .pin.name = USUAL_NAME, .http.address = USUAL_ADDRESS };
	AUTO(target) target = NULL;
	AUTO_STOP_SIGNALS(signals);

	if (arguments_take_command(invocation))
		arguments_reject(
			"serve watches what is running; start the command, and give --pid");
	arguments_parse(&parser, invocation, &request);
	if (request.token_path)
		TRY(read_token(&request));
	TRY(window_folder_prepare(&request.windows));
	TRY(target_create(&request.target, &target));
	TRY(stop_signals_catch(&signals));
	stop_signals_catch_controls(&signals);
	return serve(&request, target, &signals);
}
