/* How large the sampler's maps are. */
#pragma once

#include "capture/maps/sampler.h"

/* Before loading. Also sets the capacities in `sampler->settings`. */
void map_sizes_choose(struct sampler *sampler, const struct sampler_options *options,
		      const struct target *target);

/* What the maps take now, by the kernel's account. */
uint64_t map_sizes_total(const struct sampler *sampler);
