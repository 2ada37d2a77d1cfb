/*
 * What old_pin.c reads of pinned layout 1. That layout is released, so nothing here may change, and
 * nothing here may use a type of the present layout. It is the same on both architectures.
 */
#pragma once

#include <linux/types.h>

#define V1_LOCATION_OFFSET_BITS 40
#define V1_LOCATION_IS_ADDRESS (1ULL << 62)
#define V1_COUNTERS 8
#define V1_LARGEST_MESSAGE (sizeof(struct v1_stack_copy) + 64UL * 4096)

enum {
	V1_MESSAGE_STACK_COPY = 3,
	V1_MESSAGE_WAITED = 4,
};

/* The map "rodata". */
struct v1_settings {
	__u64 seed, target_cgroup, min_block_ns;
	__u32 target, method, max_depth, frame_capacity, stack_capacity, slot_count;
	__u32 loader_slot, counter_count;
	__u8 follow_children, user_stacks, kernel_stacks, idle, precise, accesses, waits, timed;
	__u8 bare_counters;
	char comm[16];
};

/* The start of the map "bss". */
struct v1_state {
	__u32 generation, loader_pid;
	__u64 pid_level, pid_namespace, counting_since_ns;
	__u64 unfollowed_children, unfollowed_waits, held_by_loader;
	struct {
		__u64 frames, stacks;
	} usage[2];
};

/* The map "counters". */
struct v1_cpu {
	__u64 entered, left, period, busy_ns, access, access_pc;
	__u64 lost[4];
} __attribute__((aligned(64)));

/* The map "processes". */
struct v1_process {
	__u64 layout, voided_ns, born_ns, awaits_exec;
};

struct v1_origin {
	__u32 pid, tid;
	__u64 cgroup, access;
	char comm[16], process[16];
};

/* Its callers are in the map "frame_stores", which has an entry for each side. */
struct v1_stack {
	__u64 leaf;
	__u32 first_caller, caller_count;
};

/* The map "records". Like the next and "counter_sums", it has a half for each side. */
struct v1_record {
	struct v1_origin origin;
	struct v1_stack user, kernel;
	__u32 status, activity;
	__u64 born_ns;
};

/* The map "slots". */
struct v1_slot {
	__u64 key, samples, weight;
	__u64 record; /* its number + 1 */
};

/* The ring "messages". */
struct v1_message {
	__u32 kind, pid;
	__u64 time_ns, start, end;
};

struct v1_stack_copy {
	struct v1_message message;
	struct v1_origin origin;
	__u64 weight, wait_since_ns, precise_pc;
	__u64 counters[V1_COUNTERS];
	__u64 branch_count, branches[32][3];
	__u64 present;
	__u32 is_32_bit, kernel_depth;
	__u64 kernel_frames[127];
	__u64 pc, signature_mask;
	__u32 known, in_memory, pc_is_exact, depth, certain_depth, guessed;
	__u64 registers[32];
	__u64 frames[128];
};

struct v1_wait_message {
	struct v1_message message;
	struct v1_origin origin;
	__u64 since_ns, sleeping_ns, runnable_ns, ends;
};

_Static_assert(sizeof(struct v1_settings) == 88 && sizeof(struct v1_cpu) == 128 &&
		       sizeof(struct v1_record) == 104 && sizeof(struct v1_stack_copy) == 3304,
	       "the sizes in tests/data/pinned-1");
