#include "binary/unwind/cfi_repairs.h"

#include <dwarf.h>

#include "binary/elf/aarch64/encoding.h"

#define MAX_CLONE_TAIL_WORDS 16

/*
 * A new thread returns from clone() on a stack of its own, while the CFI there still describes its
 * parent. The code that it then branches to comes next, and says that it has no caller.
 */
static void describe_clone(struct unwind_builder *builder, const struct elf_file *file,
			   const struct cfi_function *next)
{
	static const uint8_t no_caller[] = { DW_CFA_undefined, UNWIND_RETURN_ADDRESS };
	struct unwind_rule rule = unwind_rule_at_depth(0);
	uint32_t words[MAX_CLONE_TAIL_WORDS];
	uint64_t start = next->start - MIN(next->start, sizeof(words));

	if (!cursor_starts_with(cursor_over(next->program, next->program_size), no_caller, 2))
		return;

	size_t count =
		elf_file_read(file, start, words, next->start - start).left / INSTRUCTION_BYTES;

	rule.flags |= UNWIND_ENTRY_IN_CHILD;
	for (size_t i = 2; i < count; i++) {
		if (words[i - 1] == SVC_0 &&
		    (words[i - 2] == MOV_X8_CLONE || words[i - 2] == MOV_X8_CLONE3))
			unwind_builder_add(builder, start + i * INSTRUCTION_BYTES,
					   start + MIN(i + 2, count) * INSTRUCTION_BYTES, rule);
	}
}

/*
 * glibc's CFI for lazy binding speaks of the pair that the PLT has pushed only from the second
 * instruction on, which is where cfi_row_to_rule() can tell.
 */
static void describe_resolver(struct unwind_builder *builder, const struct cfi_function *function)
{
	static const uint8_t return_address_above[] = { DW_CFA_advance_loc | 1,
							DW_CFA_offset_extended_sf,
							UNWIND_RETURN_ADDRESS, 0x7f /* CFA + 8 */ };

	if (cursor_starts_with(cursor_over(function->program, function->program_size),
			       return_address_above, sizeof(return_address_above)))
		unwind_builder_add(builder, function->start, function->start + INSTRUCTION_BYTES,
				   unwind_rule_at_depth(16));
}

void cfi_repairs_describe(struct unwind_builder *builder, const struct elf_file *file,
			  const struct cfi *cfi)
{
	vector_for_each(function, &cfi->functions) {
		describe_clone(builder, file, function);
		describe_resolver(builder, function);
	}
}
