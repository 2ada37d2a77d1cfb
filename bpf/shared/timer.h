/* The state by which the timer source decides what a sample weighs, and when one is taken. */
#pragma once

#include <linux/types.h>

enum weighing {
	/* As the kernel reports with each overflow. */
	WEIGH_AS_REPORTED,
	/* A clock's overflow weighs `period`, since the kernel reports a stale one. */
	WEIGH_BY_CLOCK,
	/* It weighs what the event has counted since the last, whatever became of the period. */
	WEIGH_BY_COUNTER,
	/* Each event overflows. One at random stands for each block of `period` events. */
	WEIGH_BY_BLOCK,
	/* The same, with blocks of the size that fills up in `period` nanoseconds. */
	WEIGH_BY_TIMED_BLOCK,
};

/* One for each CPU. */
struct timer_state {
	__u64 samples;
	__u64 period; /* the loader sets it */
	union {
		/* What a redraw cut off the old period. It goes to the first tick of the new. */
		struct {
			__u64 length_ns;
			__u64 expires_ns;
		} cut;
		/* At the last overflow, of any task. */
		struct {
			__u64 event_id;
			__u64 count;
		} last;
		struct {
			__u64 size;
			__u64 left;
			__u64 chosen; /* the value of `left` at which the sample is taken */
			__u64 began_ns;
		} block;
	};
};

/* Sums over the latest blocks of all CPUs. */
struct block_pace {
	__u64 events;
	__u64 time; /* in periods, as a fixed-point number */
};
