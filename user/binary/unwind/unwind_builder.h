/* For the sources of unwind rules other than CFI. unwind_table.c merges what they add. */
#pragma once

#include "binary/elf/cfi.h"
#include "shared/unwind_rule.h"

struct unwind_builder;

/*
 * Says that `rule` holds for the link-time addresses from `start` up to `end`, whatever CFI says.
 * Calls may come in any order, except from unwind_describe_gap().
 */
void unwind_builder_add(struct unwind_builder *builder, uint64_t start, uint64_t end,
			struct unwind_rule rule);

/* The rest is written once per architecture. */

/* The rule for code that has moved the stack pointer down by `depth` bytes since it was called. */
struct unwind_rule unwind_rule_at_depth(int32_t depth);

/*
 * Describes the PLT sections, which some linkers leave without CFI, and stubs that `cfi` gets
 * wrong.
 */
void unwind_describe_stubs(struct unwind_builder *builder, const struct elf_file *file,
			   const struct cfi *cfi);

/* A stretch of code that nothing describes. */
struct unwind_gap {
	uint64_t start;
	uint64_t end;
	bool starts_function;
	struct unwind_rule before; /* of the code that ends at `start` */
	struct unwind_rule after;  /* of the code that starts at `end` */
};

/* Adds, in order, what the bytes tell. What it leaves out is stepped by frame pointer. */
void unwind_describe_gap(struct unwind_builder *builder, const struct elf_file *file,
			 const struct unwind_gap *gap);
