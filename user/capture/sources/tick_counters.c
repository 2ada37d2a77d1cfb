#include "capture/sources/tick_counters.h"

#include <errno.h>
#include <sys/ioctl.h>

struct error *tick_counters_init(struct tick_counters *counters, const char *text)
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

void tick_counters_deinit(struct tick_counters *counters)
{
	event_list_destroy(TAKE(counters->events));
}

static struct event *part_for(const struct tick_counters *counters, uint32_t index,
			      unsigned int cpu)
{
	vector_for_each(event, &counters->events->events) {
		if (!strcmp(event->name, counters->names[index]) && event_runs_on_cpu(event, cpu))
			return event;
	}
	errno = ENODEV;
	return NULL;
}

struct error *tick_counters_open_cpu(const struct tick_counters *counters, unsigned int cpu,
				     const struct sampler *sampler)
{
	bool are_pinned = sampler->settings.bare_counters;
	AUTO_CLOSE int leader = -1;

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

		if (fd < 0 || bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.counter_events),
						  &key, &fd, BPF_ANY))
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
