/* The events of --counters, which BPF reads at each sample. They are one group on each CPU. */
#pragma once

#include "capture/events/events.h"
#include "capture/maps/sampler_plan.h"
#include "shared/sums.h"

/* All zeroes has none. */
struct sample_counters {
	struct event_list *events;
	const char *names[MOST_COUNTERS + 1]; /* and then NULL */
	uint32_t count;
};

/* `text` may be NULL. Call sample_counters_deinit() either way. */
struct error *sample_counters_init(struct sample_counters *counters, const char *text);
void sample_counters_deinit(struct sample_counters *counters);

void sample_counters_plan(const struct sample_counters *counters, struct sampler_plan *plan);

/* The sampler's map keeps them open. */
struct error *sample_counters_open_cpu(const struct sample_counters *counters, unsigned int cpu,
				       const struct sampler *sampler);
