/* The perf events whose samples come with a data address. */
#pragma once

#include "capture/events/events.h"
#include "capture/host/side_band.h"

struct memory_events {
	struct event_list *list;
	char *name;
	bool has_sources; /* it is the PMU's, and says where data came from */
	VECTOR(int) fds;
	bool is_running;
};

/* Each is 0 for the default. */
struct memory_rate {
	uint64_t frequency;
	uint64_t period;
};

/* The PMU's own events for loads and stores, in perf's spelling, or NULL. The caller frees it. */
char *memory_events_default(const struct pmu_set *pmus);

/* `text` is NULL for those. Fails unless they can be sampled. Call the next either way. */
struct error *memory_events_init(struct memory_events *events, const char *text,
				 struct memory_rate rate);
void memory_events_deinit(struct memory_events *events);

/* Opens them with `program` on their samples. */
struct error *memory_events_open_cpu(struct memory_events *events, unsigned int cpu, int program,
				     const struct side_band *band);
void memory_events_set_running(struct memory_events *events, bool running);
