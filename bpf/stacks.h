/* What the stack sampler in the kernel and its loader share. */
#pragma once

#include "unwind_state.h"

#define COMM_SIZE 16
#define KERNEL_MAX_DEPTH 127

/*
 * A user frame is recorded as a location: a file's id and an offset in it. So a later mapping at
 * the same address cannot rename it. Code with no file has an id of its own in each process.
 */
#define LOCATION_OFFSET_BITS 40
#define LOCATION_OFFSET_MASK ((1ULL << LOCATION_OFFSET_BITS) - 1)

static inline __u64 hash_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	hash ^= hash >> 29;
	hash *= 0xbf58476d1ce4e5b9;
	return hash ^ hash >> 32;
}

enum target_kind {
	TARGET_ALL,
	TARGET_PROCESSES, /* those in the process map */
	TARGET_THREADS,
	TARGET_COMM,
	TARGET_CGROUP,
};

enum unwind_method {
	UNWIND_TABLES,
	UNWIND_FRAME_POINTERS,
	UNWIND_COPY,
};

/* Fixed before loading, so the verifier drops what is not used. */
struct sampler_settings {
	__u64 seed; /* of the stack hash, so that no process can plan a collision */
	__u32 target;
	__u32 method;
	__u32 max_depth;
	__u32 frame_capacity;
	__u32 stack_capacity;
	__u32 slot_count; /* a power of two */
	__u8 follow_children;
	__u8 user_stacks;
	__u8 kernel_stacks;
	__u8 idle;
	char comm[COMM_SIZE];
};

/* The processes that we know, by their PID in the loader's namespace. */
struct process_state {
	__u64 layout;	 /* 0 while we do not know what is mapped */
	__u64 voided_ns; /* a layout worked out before this is out of date */
	__u64 awaits_exec;
};

/*
 * A layout is a process's executable mappings, in order, in chunks. It never changes: the loader
 * writes a new one and deletes the old, so a child can share its parent's. A layout's handle is
 * id << LAYOUT_CHUNK_BITS | its last chunk's number; a chunk's key has its own number there.
 */
#define LAYOUT_CHUNK_BITS 8
#define LAYOUT_CHUNK_MASK ((1ULL << LAYOUT_CHUNK_BITS) - 1)
#define LAYOUT_CHUNK_SIZE 16

enum {
	TABLE_NOT_LOADED, /* the loader has or will have one: send it the stack */
	TABLE_NONE,	  /* a file that cannot have one */
	TABLE_JIT,
	TABLE_FIRST_UNIT,
};

struct layout_mapping {
	__u64 start;
	__u64 end;
	__u64 location; /* of `start` */
	struct unwind_extent extent;
	__u32 table; /* the table's first unit in the table map, or one of the above */
	__u32 unused;
};

/* Unused entries start and end at LAYOUT_NOWHERE. */
#define LAYOUT_NOWHERE (1ULL << 62)

struct layout_chunk {
	struct layout_mapping mappings[LAYOUT_CHUNK_SIZE];
};

struct layout_update {
	__u64 pid;
	__u64 layout;
	__u64 as_of_ns;
};

/* Who was running. */
struct sample_origin {
	__u32 pid;
	__u32 tid;
	__u64 cgroup;
	char comm[COMM_SIZE] __attribute__((aligned(8)));
	char process[COMM_SIZE];
};

/* A run of frames in the frame store, leaf first. */
struct frame_run {
	union {
		struct {
			__u32 first;
			__u32 count;
		};
		__u64 packed; /* so that another CPU sees all of it or none */
	};
};

/* Leaves vary much more than their callers do, so stacks share runs of callers. */
struct stored_stack {
	__u64 leaf; /* 0 for no frames at all */
	struct frame_run callers;
};

struct stack_record {
	struct sample_origin origin;
	struct stored_stack user;
	struct stored_stack kernel;
	__u64 status;
};

/* An entry of an open-addressed hash table: a stack's sums or, with no samples, a run to share. */
struct stack_slot {
	__u64 key; /* 0 while the slot is free */
	__u64 samples;
	__u64 weight;
	union {
		__u64 record;
		struct frame_run callers;
	};
};

/* The verifier wants room for the longest run at the last place. */
#define FRAME_STORE_WORDS(capacity) ((capacity) + UNWIND_MAX_DEPTH)

/* BPF fills one generation of maps while the loader empties the other. */
struct generation_usage {
	__u64 frames;
	__u64 stacks;
};

enum loss_reason {
	LOST_STACKS_FULL,
	LOST_FRAMES_FULL,
	LOSS_REASON_COUNT,
};

struct cpu_counters {
	/* Equal unless a sample is being handled. Each is also the count of samples so far. */
	__u64 entered;
	__u64 left;
	__u64 period; /* set by the loader, for events whose samples report a stale one */
	__u64 lost[LOSS_REASON_COUNT];
} __attribute__((aligned(64)));

/* Messages to the loader. None is sent per sample once a process's tables are loaded. */
enum message_kind {
	MESSAGE_WAKE,
	MESSAGE_NEW_CGROUP,
	MESSAGE_UNMAPPED,
	MESSAGE_STACK_COPY,
};

struct message {
	__u32 kind;
	__u32 pid;
	__u64 time_ns;
	__u64 start; /* or the cgroup's id */
	__u64 end;
};

#define COPY_PAGE_SIZE 4096
#define COPY_MAX_PAGES 64
#define COPY_MAX_RESUMED 128

/* A sample for the loader to finish. */
struct stack_copy {
	struct message message; /* `start` and `end` bound the copy */
	struct sample_origin origin;
	__u64 weight;
	__u64 present; /* a bit for each page that could be read */
	__u32 is_32_bit;
	__u32 kernel_depth;
	__u64 kernel_frames[KERNEL_MAX_DEPTH];
	struct unwind_state state;
	__u64 frames[COPY_MAX_RESUMED]; /* those that BPF has walked already */
	__u8 pages[][COPY_PAGE_SIZE];
};
