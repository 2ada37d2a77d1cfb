/* What processes have mapped at their data addresses, read from /proc while they live. */
#pragma once

#include "base/hash_map.h"
#include "base/interner.h"

struct data_region {
	uint64_t start;
	uint64_t end;
	uint64_t offset;
	uint64_t device;
	uint64_t inode;
	bool is_shared;
	const char *name; /* as in "heap"; lives as long as the set */
};

/* Who to ask. `born_ns` tells one program of a process from the next. */
struct space_owner {
	uint32_t pid;
	uint32_t tid;
	uint64_t born_ns;
};

/* All zeroes is an empty set. */
struct data_regions {
	struct hash_map by_pid;
	struct interner names;
};

void data_regions_deinit(struct data_regions *regions);

/* NULL if it is too late to know. The result lives until the next call. */
const struct data_region *data_regions_find(struct data_regions *regions, struct space_owner owner,
					    uint64_t address);

/* Where the process sees that offset of a shared object; 0 if it does not. */
uint64_t data_regions_find_shared(struct data_regions *regions, struct space_owner owner,
				  uint64_t device, uint64_t inode, uint64_t offset);
