/* The events of --counters, which BPF reads at each tick. They are one group on each CPU. */
#pragma once

#include "capture/events/events.h"
#include "capture/maps/sampler.h"

/* All zeroes has none. */
struct tick_counters {
	struct event_list *events;
	const char *names[MOST_COUNTERS];
	uint32_t count;
};

/* `text` may be NULL. Call tick_counters_deinit() either way. */
struct error *tick_counters_init(struct tick_counters *counters, const char *text);
void tick_counters_deinit(struct tick_counters *counters);

/* The sampler's map keeps them open. */
struct error *tick_counters_open_cpu(const struct tick_counters *counters, unsigned int cpu,
				     const struct sampler *sampler);
