#include "cli/sampling_flags.h"

#include <string.h>

enum {
	OPTION_NO_JITTER = 0x100,
	OPTION_UNWIND,
	OPTION_CALL_GRAPH,
	OPTION_MAX_DEPTH,
	OPTION_STACK_CAPACITY,
	OPTION_FRAME_CAPACITY,
	OPTION_VERBOSE,
};

static const struct argp_option flags[] = {
	{ "freq", 'F', "HZ", 0, "Mean samples a second on each CPU (99; 999 for a command)", 0 },
	{ "frequency", 0, NULL, OPTION_ALIAS | OPTION_HIDDEN, NULL, 0 },
	{ "period", 'c', "N", 0, "Sample every N events instead; nanoseconds for cpu-clock", 0 },
	{ "count", 0, NULL, OPTION_ALIAS | OPTION_HIDDEN, NULL, 0 },
	{ "event", 'e', "EVENT", 0, "Sample this (cycles where possible, else cpu-clock)", 0 },
	{ "no-jitter", OPTION_NO_JITTER, NULL, 0, "Keep the period fixed", 0 },
	{ "unwind", OPTION_UNWIND, "HOW", 0,
	  "auto: tables in the kernel; fp: frame pointers; copy: in the loader", 0 },
	{ "call-graph", OPTION_CALL_GRAPH, "HOW", 0, "perf's name for it: dwarf or fp", 0 },
	{ NULL, 'g', NULL, OPTION_HIDDEN, NULL, 0 },
	{ "include-idle", 'I', NULL, 0, "With every process, sample idle CPUs too", 0 },
	{ "perf-max-stack-depth", OPTION_MAX_DEPTH, "N", 0, "Keep N user frames (at most 2048)",
	  0 },
	{ "hash-storage-size", OPTION_STACK_CAPACITY, "N", 0,
	  "Room for N distinct stacks between two drains (16384)", 0 },
	{ "stack-storage-size", OPTION_FRAME_CAPACITY, "N", 0,
	  "Room for the frames of N typical stacks (16384; at most 32000)", 0 },
	{ "verbose", OPTION_VERBOSE, NULL, 0, "Show libbpf's and the verifier's messages", 0 },
	{},
};

/* In the order of enum unwind_method. */
static const char *const methods[] = { "auto", "fp", "copy", NULL };
static const char *const perf_methods[] = { "dwarf", "fp", NULL };

static error_t parse_size_option(int key, const char *argument, struct sampler_options *options)
{
	uint64_t stacks;

	switch (key) {
	case OPTION_MAX_DEPTH:
		options->max_depth =
			argument_integer("--perf-max-stack-depth", argument, 1, INT32_MAX);
		return 0;
	case OPTION_STACK_CAPACITY:
		options->stack_capacity = argument_integer("--hash-storage-size", argument, 1,
							   LARGEST_STACK_CAPACITY);
		return 0;
	case OPTION_FRAME_CAPACITY:
		stacks = argument_integer("--stack-storage-size", argument, 1, INT32_MAX);
		options->frame_capacity = MIN(stacks * FRAMES_PER_STACK, LARGEST_FRAME_CAPACITY);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct recorder_options *options = state->input;

	switch (key) {
	case 'F':
		options->ticker.frequency = argument_integer("--freq", argument, 1, 1000000000);
		return 0;
	case 'c':
		options->ticker.period = argument_integer("--period", argument, 1, 1ULL << 48);
		return 0;
	case 'e':
		options->ticker.event = argument;
		return 0;
	case OPTION_NO_JITTER:
		options->ticker.no_jitter = true;
		return 0;
	case OPTION_UNWIND:
		options->sampler.method = argument_choice("--unwind", argument, methods);
		return 0;
	case OPTION_CALL_GRAPH:
		/* perf's size of the copy, as in dwarf,16384, has no meaning here. */
		argument[strcspn(argument, ",")] = '\0';
		options->sampler.method = argument_choice("--call-graph", argument, perf_methods);
		return 0;
	case 'g':
		return 0;
	case 'I':
		options->ticker.idle = options->sampler.idle = true;
		return 0;
	case OPTION_VERBOSE:
		options->sampler.verbose = true;
		return 0;
	case ARGP_KEY_END:
		if (options->ticker.frequency && options->ticker.period)
			arguments_reject("--freq and --period both set the rate; give one");
		return 0;
	default:
		return parse_size_option(key, argument, &options->sampler);
	}
}

const struct argp sampling_parser = { .options = flags, .parser = parse_option };
