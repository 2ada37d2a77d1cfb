/* The stacks of the waits that BPF could not walk, kept until it tells how long they were. */
#pragma once

#include "capture/collect/collector.h"
#include "shared/waits.h"

/* All zeroes is empty. */
struct held_stacks {
	struct hash_map by_thread;
};

void held_stacks_deinit(struct held_stacks *stacks);

/* Copies `sample`, in place of its thread's last one. */
void held_stacks_add(struct held_stacks *stacks, uint64_t since_ns,
		     const struct raw_sample *sample);

void held_stacks_count_wait(struct held_stacks *stacks, const struct wait_message *message,
			    struct collector *collector);

/* Keeps the files of held stacks from being dropped. */
void held_stacks_keep_files(const struct held_stacks *stacks, struct code_files *files);
