/* Loads the BPF stack sampler, or finds a pinned one, and is the loader's handle on its maps. */
#pragma once

#include <bpf/bpf.h>

#include "capture/host/target.h"
#include "capture/maps/map_view.h"
#include "capture/maps/pin.h"
#include "capture/maps/sampler_options.h"
#include "stacks.skel.h"

/* The programs that the loader runs or attaches by itself. */
enum sampler_program {
	PROGRAM_ON_SAMPLE,
	PROGRAM_SET_SNAPSHOT,
	PROGRAM_COUNT_OPEN_WAITS,
	PROGRAM_COUNT
};

struct sampler {
	struct stacks_bpf *bpf; /* for its maps; a pinned sampler's programs are not in it */
	struct sampler_settings settings;
	int programs[PROGRAM_COUNT]; /* -1 for one that is not loaded */
	struct sampler_state *state;
	struct cpu_state *counters; /* by seat: each possible CPU, then the loader */
	unsigned int cpu_slot_count;
	struct map_view state_view, counters_view;
};

/* Follows forks and execs from now on. It samples once a ticker runs it. */
struct error *sampler_create(const struct sampler_options *options, const struct target *target,
			     struct sampler **result);
struct error *sampler_adopt(const struct pin *pin, struct sampler **result);
void sampler_destroy(struct sampler *sampler);
DEFINE_AUTO(sampler)

struct error *sampler_pin(const struct sampler *sampler, const struct pin *pin);

/* Makes a process a target, at once or from its next exec. Fails if there is no room. */
bool sampler_add_process(struct sampler *sampler, uint32_t pid, bool awaits_exec);
bool sampler_find_process(const struct sampler *sampler, uint32_t pid, struct process_state *state);
void sampler_list_processes(const struct sampler *sampler, pid_list *pids);

/*
 * Meets every target that exists now; needs `finds_targets`. Returns a descriptor that gives a
 * struct existing_waiter for each that waits, and must be read to its end; -1 with errno set.
 */
int sampler_find_targets(const struct sampler *sampler);

void sampler_run(const struct sampler *sampler, enum sampler_program program, const void *context,
		 size_t size);

/* Returns when every sample that had begun is done, so that what it could see may be reused. */
void sampler_wait_for_samples(const struct sampler *sampler);

/* Summed over the seats. */
struct cpu_state sampler_totals(const struct sampler *sampler);
