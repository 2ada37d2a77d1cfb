/* Merges a file's CFI with the rules from other sources, into a table. */
#pragma once

#include "binary/elf/cfi.h"
#include "shared/unwind_rule.h"

struct unwind_builder;
struct unwind_table;

/* `table` is all zeroes. Both must outlive the builder. */
struct unwind_builder *unwind_builder_create(const struct elf_file *file,
					     struct unwind_table *table);
void unwind_builder_destroy(struct unwind_builder *builder);
DEFINE_AUTO(unwind_builder)

/*
 * Says that `rule` holds for the link-time addresses from `start` up to `end`, whatever CFI says.
 * Calls may come in any order.
 */
void unwind_builder_add(struct unwind_builder *builder, uint64_t start, uint64_t end,
			struct unwind_rule rule);

/* The same for code that has no CFI, but any of the above overrides it. Calls come in order. */
void unwind_builder_add_derived(struct unwind_builder *builder, uint64_t start, uint64_t end,
				struct unwind_rule rule);

/* Once all rules are added. Fails for an absurd amount of code. */
struct error *unwind_builder_write_rows(struct unwind_builder *builder, const struct cfi *cfi);
/* Completes the table. It is a step of its own so that the CFI can be freed first. */
void unwind_builder_lay_out(struct unwind_builder *builder);

/* The rule for code that has moved the stack pointer down by `depth` bytes since it was called. */
static inline struct unwind_rule unwind_rule_at_depth(int32_t depth)
{
	return (struct unwind_rule){
		.kind = UNWIND_PLAIN,
		.flags = UNWIND_HAS_LINK_REGISTER ? UNWIND_RETURN_IN_REGISTER : 0,
		.cfa_register = UNWIND_STACK_POINTER,
		.cfa_offset = UNWIND_HAS_LINK_REGISTER ? depth : depth + 8,
		.return_offset = UNWIND_HAS_LINK_REGISTER ? UNWIND_RETURN_ADDRESS : -8,
	};
}
