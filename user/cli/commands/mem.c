/* bpfprof mem: shows loads and stores by level, latency, function and variable. */
#include "cli/commands/access_run.h"
#include "cli/commands/commands.h"
#include "render/memory/access_output.h"

struct mem_request {
	struct access_request access;
	struct memory_costs costs;
};

static void mem_request_deinit(struct mem_request *request)
{
	memory_costs_deinit(&request->costs);
	access_request_deinit(&request->access);
}

static const struct argp_option flags[] = {
	{ "sort", 's', "KEYS", 0, "What makes a row: any of mem, sym, dso and variable", 0 },
	{},
};

static struct memory_keys parse_keys(char *list)
{
	struct memory_keys keys = {};
	unsigned int seen = 0;

	for (const char *word; (word = strsep(&list, ","));) {
		enum memory_key key = argument_choice("--sort", word, memory_key_names);

		if (!(seen >> key & 1))
			keys.items[keys.count++] = key;
		seen |= 1U << key;
	}
	return keys;
}

static error_t parse_option(int key, char *argument, struct argp_state *state)
{
	struct mem_request *request = state->input;

	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &request->access;
	else if (key == 's')
		request->costs.keys = parse_keys(argument);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp parser = {
	.options = flags,
	.parser = parse_option,
	.args_doc = ACCESS_USAGE,
	.doc = "Show loads and stores by cache level, latency, function and variable. Without the "
	       "PMU's memory sampling, show the accesses at which threads stall."
	       "\vExamples:\n"
	       "  sudo bpfprof mem --pid 1234 5\n"
	       "  sudo bpfprof mem -e page-faults --sort variable -- ./loader\n",
	.children = (const struct argp_child[]){ { &access_parser, 0, NULL, 0 }, {} },
};

static struct error *analyse(const struct profile *profile, const struct name_pattern *focus,
			     void *result)
{
	struct memory_costs *costs = result;

	memory_costs_sum(costs, profile, costs->keys, focus);
	return NULL;
}

struct error *mem_command(struct invocation *invocation)
{
	CLEANUP(mem_request_deinit)
	struct mem_request request = { .access.accesses = { .no_watchpoints = true,
							    .keeps_scattered = true } };
	struct access_view view = { analyse, memory_costs_write_text, memory_costs_write_json,
				    memory_costs_write_html, &request.costs };

	request.access.target.launch.command = arguments_take_command(invocation);
	arguments_parse(&parser, invocation, &request);
	return access_run(&request.access, &view, invocation);
}
