/* Moves the sums from BPF's maps into a profile, while sampling goes on into a second set. */
#pragma once

#include "capture/collector.h"
#include "capture/sampler.h"

/* Set `sampler`; the rest starts as zeroes. */
struct drain {
	struct sampler *sampler;
	uint64_t lost[LOSS_REASON_COUNT]; /* as far as they are reported */
};

/* Whether the maps in use are half full. */
bool drain_is_due(const struct drain *drain);

struct error *drain_run(struct drain *drain, struct collector *collector);
