/* How Go lays out a function's frame. Each architecture has its own go_frames.c. */
#pragma once

#include "binary/elf/go_table.h"
#include "binary/unwind/unwind_builder.h"

enum go_role {
	GO_ORDINARY,
	GO_ENDS_STACK,
	GO_SWITCHES_STACK, /* and the frame pointer leads back */
	GO_SCHEDULES,
	/* These move to the system stack, and the way back is in the goroutine's record. */
	GO_BORROWS_SYSTEM_STACK,
	GO_GROWS_STACK,
	GO_YIELDS,
	GO_INJECTED, /* a signal handler made it look as if the interrupted code had called it */
	GO_RETURNS_FROM_SIGNAL,
};

struct go_unwinder {
	struct unwind_builder *builder;
	struct go_table table;
	size_t steps;
	/* Of m.curg and g.sched.lr. 0 when unknown. */
	uint16_t goroutine_offset, link_offset;
};

/* Adds what a role means on every architecture to a plain rule. */
struct unwind_rule go_unwinder_adapt(const struct go_unwinder *unwinder, struct unwind_rule rule,
				     enum go_role role);

/* Moves to the next run of code with one frame size. Fails at the end, or past a limit. */
bool go_unwinder_next_run(struct go_unwinder *unwinder, struct go_values *run);

/* Takes the offsets that the code of a function in this role shows. */
void go_frames_learn(struct go_unwinder *unwinder, struct cursor code, enum go_role role);

/* Adds the rules of one function. `run` stands before its first frame size. */
void go_frames_describe(struct go_unwinder *unwinder, struct go_values run, enum go_role role);
