/* Works out the event to sample, and what to ask of the kernel for it. */
#pragma once

#include "capture/events/events.h"
#include "capture/sources/ticker_options.h"

struct ticker_event {
	const char *name;
	struct event_list *parts; /* one, or one for each kind of core */
	bool is_clock;
	bool restarts;	   /* a new period discards what has been counted towards the old */
	bool by_frequency; /* then `period` is in Hz, and the kernel finds the real one */
	uint64_t period;
	double frequency; /* on a busy CPU; 0 when it cannot be known */
	unsigned int precision;
};

/* Fails unless this machine can sample it. Call ticker_event_deinit() either way. */
struct error *ticker_event_init(struct ticker_event *event, const struct ticker_options *options);
void ticker_event_deinit(struct ticker_event *event);

/* NULL if the event does not exist on that kind of core. */
struct event *ticker_event_part(const struct ticker_event *event, unsigned int cpu);
