/* Hardware watchpoints on one thread, which the kernel switches off after a few hits. */
#pragma once

#include "base/vector.h"
#include "binary/code/access_site.h"
#include "capture/host/perf_ring.h"

#define WATCHPOINTS_PER_THREAD 4

struct watchpoint {
	uint64_t address; /* of an aligned word of 8 bytes */
	bool sees_reads;
	int fd;
	uint64_t id;
};

struct watched_thread {
	uint32_t tid;
	struct watchpoint points[WATCHPOINTS_PER_THREAD];
	struct perf_ring ring;
};

struct watch_hit {
	struct watchpoint point;
	uint32_t cpu;
	struct unwind_state state; /* its pc and registers */
};

typedef VECTOR(struct watch_hit) watch_hits;

/*
 * Sets those of the thread's points, in order, that the hardware has room for. With none it fails,
 * with errno set, and the next need not be called.
 */
bool watched_thread_arm(struct watched_thread *thread);

/* Takes them away for good: one that is spent must not be used again. Appends their hits. */
void watched_thread_disarm(struct watched_thread *thread, watch_hits *hits);

/* What differs between architectures. */
struct watch_architecture {
	enum site_mode trap_mode;
	uint64_t register_mask;			     /* as perf numbers them */
	uint8_t dwarf_numbers[UNWIND_SAMPLED_COUNT]; /* for each bit of the mask */
};

extern const struct watch_architecture watch_architecture;
