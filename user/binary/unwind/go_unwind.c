#include "binary/unwind/go_unwind.h"

#include "binary/unwind/go_frames.h"

/* Functions and runs together. The builder takes no more rows than this. */
#define MAX_STEPS (4UL << 20)
#define MAX_FRAME_BYTES (1 << 30)

static const struct {
	const char *name;
	enum go_role role;
} known_functions[] = {
	/* These leave the goroutine, which may then run elsewhere, or have its stack moved. */
	{ "runtime.mcall", GO_ENDS_STACK },
	{ "runtime.morestack", GO_ENDS_STACK },
	{ "runtime.asyncPreempt", GO_INJECTED },
	{ "runtime.sigpanic", GO_INJECTED },
	/* Go's own tracebacks stop here, but we can cross the kernel's frame. */
	{ "runtime.sigtramp", GO_ORDINARY },
	{ "runtime.sigreturn", GO_RETURNS_FROM_SIGNAL },
	{ "runtime.sigreturn__sigaction", GO_RETURNS_FROM_SIGNAL },
	/* Go 1.16 has no flags to say so. */
	{ "runtime.goexit", GO_ENDS_STACK },
	{ "runtime.mstart", GO_ENDS_STACK },
	{ "runtime.rt0_go", GO_ENDS_STACK },
	{ "runtime.systemstack", GO_SWITCHES_STACK },
	{ "runtime.asmcgocall", GO_SWITCHES_STACK },
	{ "runtime.cgocallback", GO_SWITCHES_STACK },
	{ "runtime.nanotime1", GO_SWITCHES_STACK },
	{ "runtime.walltime1", GO_SWITCHES_STACK },
	{ "runtime.walltime", GO_SWITCHES_STACK },
	{ "runtime.gogo", GO_SWITCHES_STACK },
};

static enum go_role role_of(const struct go_table *table, const struct go_function *function)
{
	for (size_t i = 0; i < ARRAY_SIZE(known_functions); i++) {
		if (go_table_name_is(table, function->name, known_functions[i].name))
			return known_functions[i].role;
	}
	if (function->flags & GO_TOP_FRAME)
		return GO_ENDS_STACK;
	return function->flags & GO_WRITES_SP ? GO_SWITCHES_STACK : GO_ORDINARY;
}

bool go_unwinder_next_run(struct go_unwinder *unwinder, struct go_values *run)
{
	return unwinder->steps++ < MAX_STEPS && go_values_next(run) && run->value >= 0 &&
	       run->value <= MAX_FRAME_BYTES;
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
			go_frames_describe(
				&unwinder,
				go_values_of(&unwinder.table, &function, function.frame_sizes),
				role_of(&unwinder.table, &function));
	}
}
