/*
 * Keeps perf events open on every online CPU. The kernel ends a CPU's events for good when it goes
 * offline, as most CPUs also do while the machine is suspended, and reports nothing.
 *
 * Reading an event that runs on another CPU is a blocking call to that CPU, so no check does that.
 * Each CPU has a sentinel: a group of two events that are never enabled, which the kernel reads
 * from memory. When a CPU goes offline the kernel breaks up its groups, and leaves the leader
 * alone.
 */
#pragma once

#include "capture/host/side_band.h"
#include "capture/host/target.h"
#include "profile/model/profile.h"

/* Opens the caller's events on a CPU where the side band listens, in place of any earlier ones. */
typedef struct error *cpu_opener(void *context, unsigned int cpu);

struct cpu_sentinel {
	int leader;
	int member;
	uint64_t checked_ns; /* until then, its CPU was watched or offline */
};

struct hotplug {
	struct side_band *band;
	cpu_opener *open_cpu;
	void *context;
	const struct target *target;
	VECTOR(struct cpu_sentinel) sentinels; /* by CPU; open where the events are */
	unsigned int next_cpu;		       /* whose sentinel is the next to be read */
	uint64_t checked_ns;
	uint64_t unwatched_ns; /* at most, summed over the wanted CPUs */
};

/*
 * Makes `band` listen on every CPU that is online, as a process can map a file on any. `target`
 * says which CPUs are wanted, and must outlive this. With NULL, all are.
 */
struct error *hotplug_init(struct hotplug *hotplug, struct side_band *band,
			   const struct target *target);
void hotplug_deinit(struct hotplug *hotplug);

/* Calls `open_cpu` for each wanted CPU now, and from hotplug_check() for each that comes later. */
struct error *hotplug_open_each(struct hotplug *hotplug, cpu_opener *open_cpu, void *context);

/*
 * Opens the CPUs that were offline at the last call and are online now. One that has gone and come
 * back between two calls is found within a call for each 64 CPUs.
 */
void hotplug_check(struct hotplug *hotplug);

/* Checks every CPU, and notes for how long CPUs may have run unsampled since the last reset. */
void hotplug_add_note(struct hotplug *hotplug, bool resets, struct profile *profile);
