/* How Go lays out a function's frame. Each architecture has its own go_frames.c. */
#pragma once

#include "binary/elf/go_table.h"
#include "binary/unwind/unwind_builder.h"

enum go_role {
	GO_ORDINARY,
	GO_ENDS_STACK,
	GO_SWITCHES_STACK,
	GO_INJECTED, /* a signal handler made it look as if the interrupted code had called it */
	GO_RETURNS_FROM_SIGNAL,
};

struct go_unwinder {
	struct unwind_builder *builder;
	struct go_table table;
	size_t steps;
};

/* Moves to the next run of code with one frame size. Fails at the end, or past a limit. */
bool go_unwinder_next_run(struct go_unwinder *unwinder, struct go_values *run);

/* Adds the rules of one function. `run` stands before its first frame size. */
void go_frames_describe(struct go_unwinder *unwinder, struct go_values run, enum go_role role);
