/* Handles what the kernel sends during a recording, BPF's messages and the side band, in order. */
#pragma once

#include "capture/collect/collector.h"
#include "capture/collect/waits.h"
#include "capture/maps/message_ring.h"
#include "capture/processes/tracker.h"

/* Set the first three; the rest starts as zeroes. */
struct inbox {
	struct tracker *tracker;
	struct cgroup_names *cgroups;
	struct collector *collector;

	/* The owner may reset these. */
	uint64_t copied;       /* samples that took the copy path */
	uint64_t throttled_ns; /* while a sampled process ran */

	struct waits waits;
	struct message_ring ring;

	/*
	 * Until then, the side band is not worth waking for, as it tells only of bystanders. BPF
	 * sends a message when a process that we know starts a program.
	 */
	uint64_t band_rests_until_ns;
	uint64_t attends_until_ns; /* private */
};

struct error *inbox_open(struct inbox *inbox);
void inbox_deinit(struct inbox *inbox);

/* Works for a few milliseconds at most. Returns whether it has caught up. */
bool inbox_handle(struct inbox *inbox);
