/* Loads the BPF stack sampler, and is the loader's handle on its maps. */
#pragma once

#include <bpf/bpf.h>

#include "capture/sampler_options.h"
#include "capture/target.h"
#include "stacks.skel.h"

struct sampler {
	struct stacks_bpf *bpf;
	struct sampler_settings settings;
	struct cpu_counters *counters; /* mapped; one for each possible CPU */
	unsigned int cpu_count;
};

/* Follows forks and execs from now on. It samples once a ticker runs it. */
struct error *sampler_create(const struct sampler_options *options, const struct target *target,
			     struct sampler **result);
void sampler_destroy(struct sampler *sampler);

/* Makes a process a target, at once or from its next exec. Fails if there is no room. */
bool sampler_add_process(struct sampler *sampler, uint32_t pid, bool awaits_exec);

/* Returns when every sample that had begun is done, so that what it could see may be reused. */
void sampler_wait_for_samples(const struct sampler *sampler);

/* Part of an array map, mapped only for a moment, since all of it would count as our memory. */
struct map_window {
	void *bytes; /* NULL on failure */
	void *base;
	size_t size;
};

struct map_window map_window_open(const struct bpf_map *map, size_t offset, size_t size,
				  bool writable);
void map_window_close(struct map_window *window);
#define AUTO_WINDOW CLEANUP(map_window_close) struct map_window
