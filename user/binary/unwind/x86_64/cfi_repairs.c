#include "binary/unwind/cfi_repairs.h"

#include <dwarf.h>

#include "binary/unwind/cfi_rule.h"

#define SYSCALL "\x0f\x05"
#define MAX_CLONE_TAIL_BYTES 15
#define MAX_CLONE_PROGRAM_BYTES 64

static void keep_rule(void *rule, uint64_t start, uint64_t end, const struct cfi_row *row)
{
	(void)start;
	(void)end;
	cfi_row_to_rule(row, rule);
}

/*
 * clone() drops its CFI just before the system call, since the new thread returns from that on a
 * stack of its own. The code that the thread then branches to comes next.
 */
static void describe_clone(struct unwind_builder *builder, const struct elf_file *file,
			   const struct cfi *cfi, const struct cfi_function *function)
{
	static const uint8_t no_caller[] = { DW_CFA_undefined, UNWIND_RETURN_ADDRESS };
	const struct cfi_function *next = function + 1;
	struct unwind_rule rule = {};
	char code[sizeof(SYSCALL) - 1];

	if (next->start - function->end > MAX_CLONE_TAIL_BYTES ||
	    function->program_size > MAX_CLONE_PROGRAM_BYTES ||
	    !cursor_starts_with(cursor_over(next->program, next->program_size), no_caller, 2) ||
	    !cursor_starts_with(elf_file_read(file, function->end, code, sizeof(code)), SYSCALL,
				sizeof(code)))
		return;
	cfi_visit_rows(cfi, function, keep_rule, &rule);
	rule.flags |= UNWIND_ENTRY_IN_CHILD;
	if (rule.kind == UNWIND_PLAIN)
		unwind_builder_add(builder, function->end, next->start, rule);
}

void cfi_repairs_describe(struct unwind_builder *builder, const struct elf_file *file,
			  const struct cfi *cfi)
{
	for (size_t i = 0; i + 1 < cfi->functions.count; i++)
		describe_clone(builder, file, cfi, &cfi->functions.items[i]);
}
