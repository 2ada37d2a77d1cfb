#include "capture/sources/sample_counters.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>

struct error *sample_counters_init(struct sample_counters *counters, const char *text)
{
	if (!text)
		return NULL;
	counters->events = event_list_create(NULL);
	TRY(event_list_parse(counters->events, text));
	vector_for_each(event, &counters->events->events) {
		if (&counters->events->events.items[event->first_part] != event)
			continue;
		if (counters->count == MOST_COUNTERS)
			return error_usage("--counters takes at most %d events", MOST_COUNTERS);
		for (uint32_t i = 0; i < counters->count; i++) {
			if (!strcmp(counters->names[i], event->name))
				return error_usage("--counters has %s twice", event->name);
		}
		counters->names[counters->count++] = event->name;
	}
	return NULL;
}

void sample_counters_deinit(struct sample_counters *counters)
{
	event_list_destroy(TAKE(counters->events));
}

/* libbpf 1.1 has such a probe, but takes a newer kernel's words of refusal for a yes. */
static bool lacks_counter_times(void)
{
	const struct bpf_insn call[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	char log[1024] = "";
	LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log, .log_size = sizeof(log));

	/* It never loads, for want of arguments. */
	bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", call, ARRAY_SIZE(call), &options);
	return strstr(log, "cannot use helper");
}

void sample_counters_plan(const struct sample_counters *counters, struct sampler_plan *plan)
{
	if (!counters->count)
		return;
	plan->settings.counter_count = counters->count;
	plan->settings.bare_counters = lacks_counter_times();
	sampler_plan_add_program(plan, "on_counters_switch");
	sampler_plan_add_map(plan, "counter_events", plan->settings.loader_slot * MOST_COUNTERS);
}

static struct event *part_for(const struct sample_counters *counters, uint32_t index,
			      unsigned int cpu)
{
	vector_for_each(event, &counters->events->events) {
		if (!strcmp(event->name, counters->names[index]) && event_runs_on_cpu(event, cpu))
			return event;
	}
	errno = ENODEV;
	return NULL;
}

struct error *sample_counters_open_cpu(const struct sample_counters *counters, unsigned int cpu,
				       const struct sampler *sampler)
{
	bool are_pinned = sampler_settings(sampler)->bare_counters;
	AUTO_CLOSE int leader = -1;

	if (counters->count)
		pmu_set_reread_cpus(&counters->events->pmus);
	for (uint32_t i = 0; i < counters->count; i++) {
		struct event *event = part_for(counters, i, cpu);
		uint32_t key = cpu * MOST_COUNTERS + i;

		/* A member that joins a running group may not be scheduled. */
		if (event) {
			event->attr.disabled = !i && !are_pinned;
			event->attr.pinned |= are_pinned;
		}

		AUTO_CLOSE int fd =
			event ? event_open(event,
					   (struct event_place){ -1, (int)cpu, leader, false }) :
				-1;

		if (fd < 0 || bpf_map_update_elem(sampler_map(sampler, "counter_events").fd, &key,
						  &fd, BPF_ANY))
			return error_advise(error_create("cannot count %s on CPU %u: %s",
							 counters->names[i], cpu,
							 errno == ENOENT ? "no PMU here has it" :
									   strerror(errno)),
					    "`bpfprof list` shows this machine's events. All of "
					    "--counters must fit on the PMU at once.");
		if (!i && !are_pinned)
			leader = take_fd(&fd);
	}
	if (leader >= 0)
		ioctl(leader, PERF_EVENT_IOC_ENABLE, 0);
	return NULL;
}
