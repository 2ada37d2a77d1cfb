/* The open counters of one run: a plan's events on each thread or CPU of a target. */
#pragma once

#include "capture/counting/counter_plan.h"
#include "capture/counting/cpu_times.h"

struct event_reading {
	uint64_t count;
	uint64_t enabled_ns; /* for how long the target ran where this event can count */
	uint64_t running_ns; /* less than that when it had to share its counter */
	bool has_failed;     /* the kernel gave no figure for part of the target */
};

/* What happened in a stretch of time. */
struct reading {
	struct event_reading *events; /* one for each event of the plan */
	double elapsed_s;
	struct cpu_times times;
};

struct counters;

/* Opens them, stopped. Both arguments must outlive the result. */
struct error *counters_create(const struct counter_plan *plan, struct target *target,
			      struct counters **result);
void counters_destroy(struct counters *counters);
DEFINE_AUTO(counters)

/* Also releases the target's command. */
struct error *counters_start(struct counters *counters);
void counters_stop(struct counters *counters);

enum counters_wake {
	COUNTERS_DEADLINE,
	COUNTERS_DESCRIPTOR,
	COUNTERS_TARGET_ENDED,
};

/* Follows the target until the deadline, or until `fd` can be read, or the target ends. */
struct error *counters_wait(struct counters *counters, uint64_t deadline_ns, int fd,
			    enum counters_wake *wake);

/* Reads them. Both results are the counters' own, and last until the next call. */
struct readings {
	const struct reading *latest; /* since the last call */
	const struct reading *total;  /* since the start */
};

struct readings counters_read(struct counters *counters);

/* False if no task ever matched the target. */
bool counters_found_target(const struct counters *counters);
