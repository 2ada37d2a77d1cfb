/* How large the maps are that every sampler has. */
#pragma once

#include "capture/host/target.h"
#include "capture/maps/sampler_options.h"

struct map_sizes {
	uint32_t processes;
	uint32_t snapshot_chunks;
	uint32_t known_files;
	uint32_t table_bytes;
	uint32_t table_growth; /* the bytes that may be added to that */
	uint32_t ring_bytes;
	/* These three are for one side of the sums. */
	uint32_t stacks;
	uint32_t frames;
	uint32_t slots;
};

/* `taken` is the part of the budget, in bytes, that other maps have. */
struct map_sizes map_sizes_choose(const struct sampler_options *options,
				  const struct target *target, uint64_t taken);

/* What a full hash map takes. An array takes less. */
uint64_t map_sizes_hash_bytes(uint64_t entries, size_t value_size);
