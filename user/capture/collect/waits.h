/* The loader's part in off-CPU time: it keeps the stacks of the waits that BPF could not walk. */
#pragma once

#include "capture/collect/collector.h"
#include "capture/processes/tracker.h"

/* All zeroes is empty. */
struct waits {
	struct hash_map by_thread;
};

void waits_deinit(struct waits *waits);

/* Copies `sample`, in place of its thread's last one. */
void waits_hold(struct waits *waits, uint64_t since_ns, const struct raw_sample *sample);

void waits_count(struct waits *waits, const struct wait_message *message,
		 struct collector *collector);

/* Keeps the files of held stacks from being dropped. */
void waits_mark_files(const struct waits *waits, struct code_files *files);
