/*
 * The frames of a language runtime. A frame is the id of its code and a position in it. The first
 * time that BPF meets some code it sends the loader a copy of what names it, so names outlive the
 * process.
 *
 * An interpreter such as CPython keeps its frames on its heap. They are walked apart from the
 * native stack and stored after its frames, innermost first; the loader puts each in its place.
 *
 * A compiler such as HotSpot keeps them on the native stack. The native walk hands over when it
 * reaches generated code, and goes on from wherever the runtime's walk ends.
 *
 * A runtime's walker is one step function, compiled for BPF and for the loader. runtime_reading.h
 * has what it may call.
 */
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#include "shared/hash.h"

#define RUNTIME_MAX_DEPTH 1024
/* For the frames, and for the search of the thread. */
#define RUNTIME_MAX_STEPS 4096

/* Marks a word of a stack as a runtime's frame. */
#define RUNTIME_FRAME (1ULL << 63)
/* The outermost frame of those that one call of the interpreter's loop runs. */
#define RUNTIME_ENDS_ACTIVATION (1ULL << 61)
/* It was walked in its place among the native frames. */
#define RUNTIME_IN_PLACE (1ULL << 60)
#define RUNTIME_POSITION_BITS 24
#define RUNTIME_POSITION_UNKNOWN ((1U << RUNTIME_POSITION_BITS) - 1)
#define RUNTIME_ID_BITS 30
#define RUNTIME_ID_MASK ((1U << RUNTIME_ID_BITS) - 1)

/* Ids below RUNTIME_FIRST_CODE are not code. */
enum runtime_id {
	RUNTIME_NO_FRAME,	/* the runtime was read, and runs nothing here */
	RUNTIME_WAITS_FOR_LOCK, /* the global one; its position is an enum runtime_kind */
	RUNTIME_UNNAMED,	/* the loader could not be told of the code */
	/* The last word of a walk that was cut short. */
	RUNTIME_TOO_DEEP,
	RUNTIME_UNREADABLE,
	RUNTIME_FIRST_CODE,
};

/* The rest are for the loader, which walks threads that were waiting before it came. */
#define RUNTIME_IDS_OF_BPF (RUNTIME_ID_MASK / 2)

static inline __u64 runtime_frame(__u32 id, __u64 position)
{
	return RUNTIME_FRAME | (__u64)id << RUNTIME_POSITION_BITS |
	       (position < RUNTIME_POSITION_UNKNOWN ? position : RUNTIME_POSITION_UNKNOWN);
}

static inline __u32 runtime_frame_id(__u64 frame)
{
	return frame >> RUNTIME_POSITION_BITS & RUNTIME_ID_MASK;
}

/* Whether a word of a stack is a runtime's frame that has yet to be put in its place. */
static inline bool runtime_frame_is_apart(__u64 frame)
{
	return (frame & (RUNTIME_FRAME | RUNTIME_IN_PLACE)) == RUNTIME_FRAME;
}

enum runtime_kind {
	RUNTIME_PYTHON = 1,
	RUNTIME_PERL,
	RUNTIME_PHP,
	RUNTIME_RUBY,
	RUNTIME_NODE,
	RUNTIME_HOTSPOT,
	RUNTIME_KIND_COUNT,
};

/* Where one build of a runtime keeps things. Each runtime has a struct of its own for `offsets`. */
struct runtime_layout {
	__u64 kind;
	__u16 offsets[124];
};

/* What a process runs. */
struct process_runtime {
	__u64 layout; /* its key in the map of layouts; 0 for no runtime */
	__u64 root;   /* the address of the runtime's global state */
	__u16 kind;
	__u16 is_on_stack;
	/* Generated code that is in the runtime's own file, as V8's builtins are. */
	__u32 builtins_size;
	__u64 builtins_address;
	__u64 builtins_location;
};

struct runtime_update {
	__u64 pid;
	__u64 as_of_ns;
	struct process_runtime runtime;
};

/* The objects that name a piece of code. */
enum runtime_part {
	RUNTIME_NAME,
	RUNTIME_PATH,
	RUNTIME_LINES,
	RUNTIME_OTHER,
	RUNTIME_PART_COUNT,
};

struct runtime_code {
	__u64 parts[RUNTIME_PART_COUNT]; /* addresses; 0 for none */
	__u64 first_line;
};

/* Of each part, BPF copies this much. The loader reads any more from the process. */
#define RUNTIME_PART_BYTES 1024

struct runtime_code_copy {
	struct runtime_layout layout;
	struct runtime_code code;
	__u64 check; /* as it was given to runtime_identify() */
	__u64 root;
	__u64 process; /* as in struct runtime_thread */
	__u32 pid, tid;
	__u32 sizes[RUNTIME_PART_COUNT]; /* what could be read */
	__u8 bytes[RUNTIME_PART_COUNT][RUNTIME_PART_BYTES];
};

/* BPF's cache from code to id. An entry is a part of the code's hash, over its id. */
#define RUNTIME_CACHE_BITS 15
/* With one place for each, two functions of one stack could evict each other at every sample. */
#define RUNTIME_CACHE_WAYS 4

struct runtime_id_set {
	__u64 entries[RUNTIME_CACHE_WAYS];
};

#define RUNTIME_CACHE_SETS ((1 << RUNTIME_CACHE_BITS) / RUNTIME_CACHE_WAYS)

/* 0 if the set does not have the key. */
static inline __u32 runtime_id_set_find(const volatile struct runtime_id_set *set, __u64 key)
{
	for (int i = 0; i < RUNTIME_CACHE_WAYS; i++) {
		__u64 known = set->entries[i];

		if ((known ^ key) >> RUNTIME_ID_BITS == 0)
			return known & RUNTIME_ID_MASK;
	}
	return 0;
}

/* The way for a new entry: a free one, or else the one whose turn it is. */
static inline __u64 runtime_id_set_choose(const volatile struct runtime_id_set *set, __u64 turn)
{
	for (int i = 0; i < RUNTIME_CACHE_WAYS; i++) {
		if (!set->entries[i])
			return i;
	}
	return turn % RUNTIME_CACHE_WAYS;
}

/* What a walk starts from. */
struct runtime_thread {
	struct process_runtime runtime;
	/* The same for as long as one program runs in one process. See also share_ids_in_pool(). */
	__u64 process;
	__u64 thread_pointer;
	__u64 waits_on;	   /* in a wait, the first argument of its system call; else 0 */
	__u64 vm_register; /* where PHP keeps the instruction that it runs */
	__u32 pid, tid;
};

/* The frame that a walk on the native stack has reached. */
struct runtime_stack {
	__u64 pc;
	__u64 stack_pointer;
	__u64 location;	     /* of the pc that was handed over; 0 if it is not known */
	__u64 frame_pointer; /* 0 if it is not known */
	__u32 pc_is_exact;   /* else it is a return address */
	__u32 known;	     /* a bit for each of `registers`; none unless the pc is exact */
	__u64 registers[32]; /* by their DWARF numbers */
};

enum runtime_step {
	RUNTIME_GOES_ON,
	RUNTIME_DONE, /* on the native stack: what `stack` has reached is not the runtime's */
	RUNTIME_FAILS,
};

#define RUNTIME_BUFFER_BYTES 512
#define RUNTIME_HINTS 16
#define RUNTIME_NOTE_BITS 6

/* See runtime_notes.h. */
struct runtime_note {
	__u64 key, value, check;
};

/* See runtime_windows.h. */
enum runtime_window_use {
	RUNTIME_FOR_FRAMES,
	RUNTIME_FOR_CODE,
	RUNTIME_FOR_NAMES,
	RUNTIME_WINDOW_COUNT,
};

#define RUNTIME_WINDOW_BYTES 2048 /* in which an object may start */
#define RUNTIME_OBJECT_BYTES 256

struct runtime_window {
	__u64 start, size;
	__u64 words[(RUNTIME_WINDOW_BYTES + RUNTIME_OBJECT_BYTES) / 8];
};

struct runtime_walk {
	struct runtime_thread thread;
	__u32 depth;
	__u32 phase;	 /* 0 at first; the runtime gives it a meaning */
	__u32 last_step; /* an enum runtime_step */
	__u32 is_late;	 /* the stack is a copy, and the process has run on since it was made */
	__u64 has_failed_read; /* see runtime_needs_loader() */
	__u64 now_ns;	       /* 0 in the loader */
	__u64 layout_key;
	__u64 slot;	/* of the scratch space that this is in */
	__u64 borrower; /* the task that has claimed this, if it is in a spare slot; else 0 */
	struct runtime_stack stack;
	struct runtime_layout layout;
	__u64 cursors[10];	    /* for the runtime, which must set one before it uses it */
	__u64 hints[RUNTIME_HINTS]; /* the same, but they last between walks of any thread */
	struct runtime_code code;   /* for runtime_identify() */
	__u64 buffer[RUNTIME_BUFFER_BYTES / 8];
	__u64 valid_notes; /* a bit for each */
	struct runtime_note notes[1 << RUNTIME_NOTE_BITS];
	struct runtime_window windows[RUNTIME_WINDOW_COUNT];
	__u64 frames[RUNTIME_MAX_DEPTH];
};

/* These kinds of walker each have a cache for each scratch slot. See runtime_memory(). */
#define RUNTIME_KINDS_WITH_MEMORY (1U << RUNTIME_NODE | 1U << RUNTIME_HOTSPOT)

struct runtime_memory {
	__u64 words[11 * 1024 / 8];
};

/* A runtime lays a struct of its own over the room that a field has for any runtime. */
#define RUNTIME_FITS(own, owner, field)                                          \
	_Static_assert(sizeof(struct own) <= sizeof(((struct owner *)0)->field), \
		       #own " outgrows " #field)

#define RUNTIME_INLINE static inline __attribute__((always_inline))

RUNTIME_INLINE void runtime_push(struct runtime_walk *walk, __u64 frame)
{
	walk->frames[walk->depth++ % RUNTIME_MAX_DEPTH] = frame;
}

/* These three are for a walk on the native stack. */
RUNTIME_INLINE void runtime_push_in_place(struct runtime_walk *walk, __u32 id, __u64 position)
{
	runtime_push(walk, runtime_frame(id, position) | RUNTIME_IN_PLACE);
}

/* An address in the present frame's instruction. A return address is just past its call. */
RUNTIME_INLINE __u64 runtime_address(const struct runtime_walk *walk)
{
	return walk->stack.pc - 1 + walk->stack.pc_is_exact;
}

RUNTIME_INLINE enum runtime_step runtime_return(struct runtime_walk *walk, __u64 pc,
						__u64 stack_pointer, __u64 frame_pointer)
{
	walk->stack.pc = pc;
	walk->stack.stack_pointer = stack_pointer;
	walk->stack.frame_pointer = frame_pointer;
	walk->stack.pc_is_exact = walk->stack.known = 0;
	return RUNTIME_GOES_ON;
}

/* What a cache of ids knows `walk->code` by. */
RUNTIME_INLINE __u64 runtime_code_hash(const struct runtime_walk *walk, __u64 check)
{
	const __u64 *parts = walk->code.parts;
	__u64 hash = hash_mix(walk->thread.process, check);

	hash = hash_mix(hash, parts[RUNTIME_NAME] ^ parts[RUNTIME_PATH] << 16);
	return hash_mix(hash, parts[RUNTIME_LINES] ^ parts[RUNTIME_OTHER] << 16 ^
				      walk->code.first_line << 44);
}

/* Fills in all but the layout and the parts' bytes. */
RUNTIME_INLINE void runtime_code_copy_begin(struct runtime_code_copy *copy,
					    const struct runtime_walk *walk, __u64 check)
{
	copy->code = walk->code;
	copy->check = check;
	copy->root = walk->thread.runtime.root;
	copy->process = walk->thread.process;
	copy->pid = walk->thread.pid;
	copy->tid = walk->thread.tid;
}

/*
 * BPF cannot read a page that is swapped out, being moved or marked for NUMA balancing, and the
 * loader can. So where the frames are on the stack, which can be copied, a failed read leaves the
 * walk to the loader. What the step made of that read must not be kept.
 */
RUNTIME_INLINE bool runtime_needs_loader(const struct runtime_walk *walk)
{
	return walk->has_failed_read && walk->thread.runtime.is_on_stack;
}

/* A step pushes at most one frame, and the end of the walk another. */
RUNTIME_INLINE bool runtime_walk_is_full(const struct runtime_walk *walk)
{
	return walk->depth >= RUNTIME_MAX_DEPTH - 1;
}

/* Ends a walk whose last step gave `last`. */
RUNTIME_INLINE void runtime_walk_finish(struct runtime_walk *walk, enum runtime_step last)
{
	walk->last_step = last;
	if (walk->thread.runtime.is_on_stack)
		return;

	/* A frame may take several steps, so those can run out before the room does. */
	bool is_too_deep = runtime_walk_is_full(walk) ||
			   (last == RUNTIME_GOES_ON && walk->depth >= RUNTIME_MAX_DEPTH / 8);

	if (last != RUNTIME_DONE)
		runtime_push(walk,
			     runtime_frame(is_too_deep ? RUNTIME_TOO_DEEP : RUNTIME_UNREADABLE, 0));
	else if (!walk->depth)
		runtime_push(walk, runtime_frame(RUNTIME_NO_FRAME, 0));
}

/* These take an aligned field out of `buffer`. */
RUNTIME_INLINE __u64 runtime_word_at(const struct runtime_walk *walk, __u64 offset)
{
	return walk->buffer[offset % RUNTIME_BUFFER_BYTES / 8];
}

RUNTIME_INLINE __u32 runtime_int_at(const struct runtime_walk *walk, __u64 offset)
{
	return runtime_word_at(walk, offset) >> offset % 8 * 8;
}

RUNTIME_INLINE __u8 runtime_byte_at(const struct runtime_walk *walk, __u64 offset)
{
	return runtime_int_at(walk, offset);
}
