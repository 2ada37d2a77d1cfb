/*
 * Keeps perf events open on every online CPU. The kernel ends a CPU's events for good when it goes
 * offline, as most CPUs also do while the machine is suspended, and reports nothing.
 */
#pragma once

#include "capture/host/cpus.h"
#include "capture/host/side_band.h"
#include "profile/model/profile.h"

/* Opens the caller's events on a CPU where the side band listens, in place of any earlier ones. */
typedef struct error *cpu_opener(void *context, unsigned int cpu);

struct hotplug {
	struct side_band *band;
	cpu_opener *open_cpu;
	void *context;
	struct cpu_list open; /* as of `checked_ns` */
	uint64_t checked_ns;
	uint64_t unwatched_ns; /* at most, summed over the CPUs */
};

/* Makes `band` listen on every CPU that is online. */
struct error *hotplug_init(struct hotplug *hotplug, struct side_band *band);

/* Calls `open_cpu` for each of those now, and from hotplug_check() for each that comes later. */
struct error *hotplug_open_each(struct hotplug *hotplug, cpu_opener *open_cpu, void *context);

/* Opens the CPUs that have come online since the last call, even if they were online then. */
void hotplug_check(struct hotplug *hotplug);

/* Checks, and notes for how long CPUs may have run unsampled since the last reset. */
void hotplug_add_note(struct hotplug *hotplug, bool resets, struct profile *profile);
