/* Handles what the kernel sends during a recording, BPF's messages and the side band, in order. */
#pragma once

#include "capture/collector.h"
#include "capture/tracker.h"
#include "capture/waits.h"

/* Set the first three; the rest starts as zeroes. */
struct inbox {
	struct tracker *tracker;
	struct cgroup_names *cgroups;
	struct collector *collector;

	/* The owner may reset these. */
	uint64_t copied;       /* samples that took the copy path */
	uint64_t throttled_ns; /* while a sampled process ran */

	struct waits waits;

	/* Private. */
	struct ring_buffer *ring;
	struct map_window consumed, produced;
	uint64_t turn_ends_ns;
};

struct error *inbox_open(struct inbox *inbox);
void inbox_deinit(struct inbox *inbox);

/* Becomes readable when BPF has sent something. */
int inbox_fd(const struct inbox *inbox);

/* Works for a few milliseconds at most. Returns whether it has caught up. */
bool inbox_handle(struct inbox *inbox);
