/* Works out the event to sample, and what to ask of the kernel for it. */
#pragma once

#include "capture/events/events.h"
#include "capture/sources/source_request.h"

struct sampling_event {
	const char *name;
	struct event_list *parts; /* one, or one for each kind of core */
	bool is_clock;
	bool restarts;	   /* a new period discards what has been counted towards the old */
	bool by_frequency; /* then `period` is in Hz, and the kernel finds the real one */
	uint64_t period;
	double frequency; /* on a busy CPU; 0 when it cannot be known */
	unsigned int precision;
};

/* Fails unless this machine can sample it. Call sampling_event_deinit() either way. */
struct error *sampling_event_init(struct sampling_event *event,
				  const struct source_request *options);
void sampling_event_deinit(struct sampling_event *event);

/* NULL if the event does not exist on that kind of core. */
struct event *sampling_event_part(const struct sampling_event *event, unsigned int cpu);
