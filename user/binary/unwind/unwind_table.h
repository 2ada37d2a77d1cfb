/* A file's unwind table: how to get from each of its instructions to the caller. */
#pragma once

#include "base/interner.h"
#include "binary/elf/cfi.h"
#include "shared/unwind_rule.h"

struct unwind_table {
	union unwind_unit *units; /* laid out as unwind_rule.h says */
	size_t unit_count;
	struct unwind_extent extent;
	struct interner general_rows; /* struct cfi_row, by an UNWIND_GENERAL rule's operand */
	struct interner expressions;  /* the bytes that those rows point to */
};

/* Fails only for another machine's code, or an absurd amount of it. The result outlives `file`. */
struct error *unwind_table_build(const struct elf_file *file, struct unwind_table **result);
void unwind_table_destroy(struct unwind_table *table);
DEFINE_AUTO(unwind_table)

struct unwind_rule unwind_table_find(const struct unwind_table *table, uint64_t file_offset);
