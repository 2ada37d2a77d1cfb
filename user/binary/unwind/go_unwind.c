#include "binary/unwind/go_unwind.h"

#include "binary/unwind/go_frames.h"

/* Functions and runs together. The builder takes no more rows than this. */
#define MAX_STEPS (4UL << 20)
#define MAX_FRAME_BYTES (1 << 30)
#define MAX_SWITCH_BYTES 512
#define MAX_SWITCHES 16

static const struct {
	const char *name;
	enum go_role role;
} known_functions[] = {
	{ "runtime.systemstack", GO_BORROWS_SYSTEM_STACK },
	{ "runtime.morestack", GO_GROWS_STACK },
	{ "runtime.mcall", GO_YIELDS },
	{ "runtime.schedule", GO_SCHEDULES },
	{ "runtime.execute", GO_SCHEDULES },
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

static bool uses_goroutine_record(enum go_role role)
{
	return role == GO_BORROWS_SYSTEM_STACK || role == GO_GROWS_STACK || role == GO_YIELDS;
}

bool go_unwinder_next_run(struct go_unwinder *unwinder, struct go_values *run)
{
	return unwinder->steps++ < MAX_STEPS && go_values_next(run) && run->value >= 0 &&
	       run->value <= MAX_FRAME_BYTES;
}

struct unwind_rule go_unwinder_adapt(const struct go_unwinder *unwinder, struct unwind_rule rule,
				     enum go_role role)
{
	if (role == GO_SCHEDULES)
		rule.flags |= UNWIND_SCHEDULES;
	if (!uses_goroutine_record(role))
		return rule;
	if (!unwinder->goroutine_offset || (UNWIND_HAS_LINK_REGISTER && !unwinder->link_offset))
		return (struct unwind_rule){ .kind = UNWIND_BLIND };
	rule.kind = UNWIND_GOROUTINE;
	rule.operand = UNWIND_GO_OFFSETS(unwinder->goroutine_offset, unwinder->link_offset);
	if (role != GO_BORROWS_SYSTEM_STACK)
		rule.flags |= UNWIND_RESUMES;
	if (role == GO_YIELDS)
		rule.flags |= UNWIND_STARTS_SCHEDULER;
	return rule;
}

static void describe(struct go_unwinder *unwinder, const struct go_function *function,
		     enum go_role role)
{
	go_frames_describe(unwinder,
			   go_values_of(&unwinder->table, function, function->frame_sizes), role);
}

/* The functions that switch stacks come last, as their rules need what each other's code shows. */
void go_unwind_describe(struct unwind_builder *builder, const struct elf_file *file)
{
	struct go_unwinder unwinder = { .builder = builder };
	struct go_function function, switches[MAX_SWITCHES];
	uint8_t code[MAX_SWITCH_BYTES];
	size_t switch_count = 0;

	if (!go_table_read(file, &unwinder.table))
		return;
	for (uint32_t i = 0; i < unwinder.table.function_count && unwinder.steps++ < MAX_STEPS;
	     i++) {
		if (!go_table_function(&unwinder.table, i, &function))
			continue;

		enum go_role role = role_of(&unwinder.table, &function);

		if (!uses_goroutine_record(role)) {
			describe(&unwinder, &function, role);
		} else if (switch_count < MAX_SWITCHES) {
			size_t size = MIN(function.end - function.start, sizeof(code));

			switches[switch_count++] = function;
			go_frames_learn(&unwinder, elf_file_read(file, function.start, code, size),
					role);
		}
	}
	for (size_t i = 0; i < switch_count; i++)
		describe(&unwinder, &switches[i], role_of(&unwinder.table, &switches[i]));
}
