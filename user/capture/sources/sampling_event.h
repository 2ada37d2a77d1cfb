/* Works out the event to sample, and what to ask of the kernel for it. */
#pragma once

#include "capture/events/events.h"
#include "capture/sources/source_request.h"
#include "shared/timer.h"

struct sampling_event {
	const char *name;
	struct event_list *parts; /* one, or one for each kind of core */
	enum weighing weighing;
	bool is_clock;
	bool is_hardware;
	bool by_frequency;  /* then `period` is in Hz, and the kernel finds the real one */
	bool is_calibrated; /* `period` is what one CPU was seen to count in 1 / `frequency` */
	uint64_t period;    /* as in struct timer_state */
	double frequency;   /* on a busy CPU; 0 when it cannot be known */
	double highest_frequency;
	unsigned int precision;
};

/* Fails unless this machine can sample it. Call sampling_event_deinit() either way. */
struct error *sampling_event_init(struct sampling_event *event,
				  const struct source_request *options);
void sampling_event_deinit(struct sampling_event *event);

/* Then BPF draws the samples, and the kernel's period is always 1. */
static inline bool sampling_event_has_blocks(const struct sampling_event *event)
{
	return event->weighing == WEIGH_BY_BLOCK || event->weighing == WEIGH_BY_TIMED_BLOCK;
}

/* NULL if the event does not exist on that kind of core. */
struct event *sampling_event_part(const struct sampling_event *event, unsigned int cpu);
