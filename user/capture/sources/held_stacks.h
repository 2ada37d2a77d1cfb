/* The stacks of the waits that BPF could not walk, kept until it tells how long they were. */
#pragma once

#include "capture/collect/collector.h"
#include "shared/waits.h"

/* All zeroes is empty. */
struct held_stacks {
	struct hash_map by_thread;
	struct hash_map expected; /* by thread and time: waits whose stacks are to come */
};

void held_stacks_deinit(struct held_stacks *stacks);

/* The stack of that wait will be added late. Until then, its time is put by. */
void held_stacks_expect(struct held_stacks *stacks, uint32_t tid, uint64_t since_ns);

/* Copies `sample`, in place of its thread's last one. `collector` gets the time that was put by. */
void held_stacks_add(struct held_stacks *stacks, uint64_t since_ns, const struct raw_sample *sample,
		     struct collector *collector);

void held_stacks_count_wait(struct held_stacks *stacks, const struct wait_message *message,
			    struct collector *collector);

/* Keeps the files of held stacks from being dropped. */
void held_stacks_keep_files(const struct held_stacks *stacks, struct code_files *files);
