#include "binary/go_unwind.h"

#include "binary/go_table.h"

/* Functions and runs together. The builder takes no more rows than this. */
#define MAX_STEPS (4UL << 20)
#define MAX_FRAME_BYTES (1 << 30)

/* After `push %rbp` comes `mov %rsp, %rbp`. */
#define PUSHED_PROLOGUE_BYTES 3
/* Up to Go 1.20 a frame is made by sub, mov and lea, and unmade by mov and add. */
#define STORED_PROLOGUE_BYTES 10
#define STORED_EPILOGUE_BYTES 4

enum go_role {
	ORDINARY,
	ENDS_STACK,
	SWITCHES_STACK,
	INJECTED, /* a signal handler made it look as if the interrupted code had called it */
	RETURNS_FROM_SIGNAL,
};

static const struct {
	const char *name;
	enum go_role role;
} known_functions[] = {
	/* These leave the goroutine, which may then run elsewhere, or have its stack moved. */
	{ "runtime.mcall", ENDS_STACK },
	{ "runtime.morestack", ENDS_STACK },
	{ "runtime.asyncPreempt", INJECTED },
	{ "runtime.sigpanic", INJECTED },
	/* Go's own tracebacks stop here, but we can cross the kernel's frame. */
	{ "runtime.sigtramp", ORDINARY },
	{ "runtime.sigreturn", RETURNS_FROM_SIGNAL },
	{ "runtime.sigreturn__sigaction", RETURNS_FROM_SIGNAL },
	/* Go 1.16 has no flags to say so. */
	{ "runtime.goexit", ENDS_STACK },
	{ "runtime.mstart", ENDS_STACK },
	{ "runtime.rt0_go", ENDS_STACK },
	{ "runtime.systemstack", SWITCHES_STACK },
	{ "runtime.asmcgocall", SWITCHES_STACK },
	{ "runtime.cgocallback", SWITCHES_STACK },
	{ "runtime.nanotime1", SWITCHES_STACK },
	{ "runtime.walltime1", SWITCHES_STACK },
	{ "runtime.gogo", SWITCHES_STACK },
};

struct go_unwinder {
	struct unwind_builder *builder;
	struct go_table table;
	size_t steps;
};

static enum go_role role_of(const struct go_table *table, const struct go_function *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_functions); i++) {
		if (go_table_name_is(table, function->name, known_functions[i].name))
			return known_functions[i].role;
	}
	if (function->flags & GO_TOP_FRAME)
		return ENDS_STACK;
	return function->flags & GO_WRITES_SP ? SWITCHES_STACK : ORDINARY;
}

/* Any frame starts with the caller's frame pointer, which a switch of stacks further up needs. */
static struct unwind_rule rule_at_depth(int32_t depth)
{
	struct unwind_rule rule = unwind_rule_at_depth(depth);

	if (depth) {
		rule.saved[0] = -16;
		rule.saved_mask = 1;
	}
	return rule;
}

static bool next_run(struct go_unwinder *unwinder, struct go_values *run)
{
	return unwinder->steps++ < MAX_STEPS && go_values_next(run) && run->value >= 0 &&
	       run->value <= MAX_FRAME_BYTES;
}

/*
 * The frame size holds only until the frame pointer is set, and again once it is restored. With no
 * frame at all (systemstack and asmcgocall before Go 1.21), that pointer is still the caller's, so
 * the step from it passes over the caller.
 */
static void describe_switching(struct go_unwinder *unwinder, struct go_values run)
{
	const struct unwind_rule by_frame_pointer = { .kind = UNWIND_GUESS,
						      .flags = UNWIND_SWITCHES_STACK };
	struct go_values ahead = run;
	int32_t first_depth = 0;
	bool in_prologue = true;

	while (!first_depth && next_run(unwinder, &ahead))
		first_depth = ahead.value;
	while (next_run(unwinder, &run)) {
		uint64_t head = 0, tail = 0;

		if (!first_depth) {
			head = 1;
		} else if (!run.value) {
			head = run.end - run.start;
		} else if (first_depth == 8) {
			head = in_prologue ? PUSHED_PROLOGUE_BYTES : 0;
		} else {
			head = in_prologue ? STORED_PROLOGUE_BYTES : 0;
			tail = STORED_EPILOGUE_BYTES;
		}
		in_prologue &= !run.value;

		uint64_t from = MIN(run.start + head, run.end), to = MAX(from, run.end - tail);

		unwind_builder_add(unwinder->builder, run.start, from, rule_at_depth(run.value));
		unwind_builder_add(unwinder->builder, from, to, by_frame_pointer);
		unwind_builder_add(unwinder->builder, to, run.end, rule_at_depth(run.value));
	}
}

static void describe_function(struct go_unwinder *unwinder, const struct go_function *function)
{
	struct go_values run = go_values_of(&unwinder->table, function, function->frame_sizes);
	enum go_role role = role_of(&unwinder->table, function);

	if (role == SWITCHES_STACK) {
		describe_switching(unwinder, run);
		return;
	}
	while (next_run(unwinder, &run)) {
		struct unwind_rule rule = rule_at_depth(run.value);

		if (role == INJECTED)
			rule.flags |= UNWIND_INTERRUPTS;
		else if (role == ENDS_STACK)
			rule = (struct unwind_rule){ .kind = UNWIND_ENTRY };
		else if (role == RETURNS_FROM_SIGNAL)
			rule = (struct unwind_rule){ .kind = UNWIND_SIGNAL };
		/* The handler returns to the stub's first byte, which is looked up less one. */
		unwind_builder_add(unwinder->builder, run.start - (role == RETURNS_FROM_SIGNAL),
				   run.end, rule);
	}
}

void go_unwind_describe(struct unwind_builder *builder, const struct elf_file *file)
{
	struct go_unwinder unwinder = { .builder = builder };
	struct go_function function;

	if (!go_table_read(file, &unwinder.table))
		return;
	for (uint32_t i = 0; i < unwinder.table.function_count && unwinder.steps++ < MAX_STEPS;
	     i++) {
		if (go_table_function(&unwinder.table, i, &function))
			describe_function(&unwinder, &function);
	}
}
