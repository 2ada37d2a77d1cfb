/* What the two sides of the source of waits share. */
#pragma once

#include "shared/messages.h"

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
