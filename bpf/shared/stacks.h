/* What the stack sampler in the kernel and its loader share. */
#pragma once

#include "shared/unwind_state.h"

#define COMM_SIZE 16
#define KERNEL_MAX_DEPTH 127

/*
 * A user frame is recorded as a location: a file's id and an offset in it. So a later mapping at
 * the same address cannot rename it. Code with no file has an id of its own in each process.
 */
#define LOCATION_OFFSET_BITS 40
#define LOCATION_OFFSET_MASK ((1ULL << LOCATION_OFFSET_BITS) - 1)
/* With no loader running, new code is recorded by its address, under this mark. */
#define LOCATION_IS_ADDRESS (1ULL << 62)

#define MOST_COUNTERS 8
#define MOST_BRANCHES 32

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
	UNWIND_BRANCHES, /* the CPU's own record of calls, Intel's LBR */
	UNWIND_COPY,
};

/* Fixed before loading, so the verifier drops what is not used. */
struct sampler_settings {
	__u64 seed; /* of the stack hash, so that no process can plan a collision */
	__u64 target_cgroup;
	__u64 min_block_ns;
	__u32 target;
	__u32 method;
	__u32 max_depth;
	__u32 frame_capacity;
	__u32 stack_capacity;
	__u32 slot_count;  /* a power of two */
	__u32 loader_slot; /* the number of possible CPUs */
	__u32 counter_count;
	__u8 follow_children;
	__u8 user_stacks;
	__u8 kernel_stacks;
	__u8 idle;
	__u8 precise;
	__u8 accesses;	    /* lines.bpf.c runs first, and hands each sample over */
	__u8 waits;	    /* time off the CPU is summed */
	__u8 timed;	    /* the programs time themselves */
	__u8 bare_counters; /* the kernel will not tell for how long a counter has run */
	char comm[COMM_SIZE];
};

/* The processes that we know, by their PID in the loader's namespace. */
struct process_state {
	__u64 snapshot;	 /* 0 while we do not know what is mapped */
	__u64 voided_ns; /* a layout worked out before this is out of date */
	__u64 born_ns;	 /* of this program in this process */
	__u64 awaits_exec;
};

/*
 * A layout is a process's executable mappings, in order, in chunks. It never changes: the loader
 * writes a new one and deletes the old, so a child can share its parent's. A layout's handle is
 * id << SNAPSHOT_CHUNK_BITS | its last chunk's number; a chunk's key has its own number there.
 */
#define SNAPSHOT_CHUNK_BITS 8
#define SNAPSHOT_CHUNK_MASK ((1ULL << SNAPSHOT_CHUNK_BITS) - 1)
#define SNAPSHOT_CHUNK_SIZE 16

enum {
	TABLE_NOT_LOADED, /* the loader has or will have one: send it the stack */
	TABLE_NONE,	  /* a file that cannot have one */
	TABLE_JIT,
	TABLE_FIRST_UNIT,
};

struct snapshot_mapping {
	__u64 start;
	__u64 end;
	__u64 location; /* of `start` */
	struct unwind_extent extent;
	__u32 table; /* the table's first unit in the table map, or one of the above */
	__u32 unused;
};

/* Unused entries start and end at SNAPSHOT_NOWHERE. */
#define SNAPSHOT_NOWHERE (1ULL << 62)

struct snapshot_chunk {
	struct snapshot_mapping mappings[SNAPSHOT_CHUNK_SIZE];
};

struct snapshot_update {
	__u64 pid;
	__u64 snapshot;
	__u64 as_of_ns;
};

/* Who was running. */
struct sample_origin {
	__u32 pid;
	__u32 tid;
	__u64 cgroup;
	__u64 access; /* the number that lines.bpf.c gave it; else 0 */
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

enum activity {
	ACTIVITY_RUNNING,
	ACTIVITY_SLEEPING,
	ACTIVITY_RUNNABLE,
};

struct stack_record {
	struct sample_origin origin;
	struct stored_stack user;
	struct stored_stack kernel;
	__u32 status;
	__u32 activity;
	__u64 born_ns; /* of the process, if any frame is an address */
};

struct counter_sums {
	__u64 values[MOST_COUNTERS];
};

/* An entry of an open-addressed hash table: a stack's sums or, with no samples, a run to share. */
struct stack_slot {
	__u64 key; /* 0 while the slot is free */
	__u64 samples;
	__u64 weight;
	union {
		__u64 record; /* its number + 1 */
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
	/* Not losses, but counted alike. */
	SKIPPED_AS_SHORT,    /* waits under the minimum */
	SKIPPED_BY_COUNTERS, /* samples for which some counter had no turn on the hardware */
	LOSS_REASON_COUNT,
};

#define LISTED_FILTER_SIZE 2048

/* The programs' one global variable. */
struct sampler_state {
	__u32 generation;
	__u32 loader_pid; /* 0 while none is there to take messages */
	__u64 pid_level;  /* the loader's PID namespace is the one whose numbers we use */
	__u64 pid_namespace;
	__u64 counting_since_ns; /* for waits; UINT64_MAX while paused */
	__u64 unfollowed_children;
	__u64 unfollowed_waits;
	__u64 held_by_loader; /* what it has taken and not delivered; the next one counts it lost */
	struct generation_usage usage[2];
	__u64 announced_cgroups[64];
	/* By PID, wrapping round. 0 if no listed target ever had it: a cheap way to pass others by.
	 */
	__u8 may_be_listed[LISTED_FILTER_SIZE];
};

struct cpu_state {
	/* Equal unless a sample is being handled. Each counts those so far. */
	__u64 entered;
	__u64 left;
	__u64 period; /* set by the loader, for events whose samples report a stale one */
	__u64 busy_ns;
	__u64 access, access_pc; /* of the sample that is being handed over */
	__u64 lost[LOSS_REASON_COUNT];
} __attribute__((aligned(64)));

/* Messages to the loader. None is sent per sample once a process's tables are loaded. */
enum message_kind {
	MESSAGE_WAKE,
	MESSAGE_NEW_CGROUP,
	MESSAGE_UNMAPPED,
	MESSAGE_STACK_COPY,
	MESSAGE_WAITED,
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

/* What only some recordings have. */
struct sample_extras {
	__u64 wait_since_ns; /* not 0 for the stack of a wait */
	__u64 precise_pc;    /* in user space; else 0 */
	__u64 counters[MOST_COUNTERS];
	__u64 branch_count;
	struct {
		__u64 from, to, flags;
	} branches[MOST_BRANCHES]; /* the innermost call first */
};

/* The step to a caller by the CPU's record of calls. `kind` is that of the frame just pushed. */
static inline enum unwind_status branches_step(struct unwind_state *state, enum unwind_kind kind,
					       const struct sample_extras *extras)
{
	if (kind == UNWIND_ENTRY)
		return STACK_WHOLE;
	if (state->depth > extras->branch_count)
		return STACK_BRANCHES_END;
	state->pc = extras->branches[(state->depth - 1) % MOST_BRANCHES].from;
	return STACK_CONTINUES;
}

/* A sample for the loader to finish. */
struct stack_copy {
	struct message message; /* `start` and `end` bound the copy */
	struct sample_origin origin;
	__u64 weight;
	struct sample_extras extras;
	__u64 present; /* a bit for each page that could be read */
	__u32 is_32_bit;
	__u32 kernel_depth;
	__u64 kernel_frames[KERNEL_MAX_DEPTH];
	struct unwind_state state;
	__u64 frames[COPY_MAX_RESUMED]; /* those that BPF has walked already */
};

struct paged_copy {
	struct stack_copy copy;
	__u8 pages[][COPY_PAGE_SIZE];
};

/* The loader keeps the stacks that are deeper than this. */
#define WAITER_USER_DEPTH 128

/* A thread's last or present wait. */
struct waiter {
	__u64 counted_ns; /* how far it is counted; 0 while the thread runs */
	__u64 since_ns;
	__u64 woken_ns; /* 0 while it sleeps */
	struct stack_record record;
	__u32 user_depth;
	__u32 kernel_depth;
	__u64 user_frames[WAITER_USER_DEPTH];
	__u64 kernel_frames[KERNEL_MAX_DEPTH];
};

/* Time for a wait whose stack the loader keeps. */
struct wait_message {
	struct message message;
	struct sample_origin origin;
	__u64 since_ns;
	__u64 sleeping_ns;
	__u64 runnable_ns;
	__u64 ends;
};

/* A thread that was waiting before we came. The loader reads its pages. */
struct existing_waiter {
	__u64 key;
	struct stack_copy copy;
};
