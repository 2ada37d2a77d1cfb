/*
 * Finds the rule for a file offset. Compiled for BPF and for the loader; whoever includes this
 * defines `unwind_table_ref` and unwind_table_unit() first.
 */
#pragma once

#include "shared/unwind_rule.h"

static inline __u32 unwind_table_word(unwind_table_ref table, __u32 word)
{
	const union unwind_unit *unit = unwind_table_unit(table, word / UNWIND_UNIT_WORDS);

	return unit ? unit->words[word % UNWIND_UNIT_WORDS] : 0;
}

/* A row, and the part of its page that it holds for. */
struct unwind_row {
	__u32 unit; /* that holds its rule; 0 outside the table's pages */
	__u32 start, end;
};

#define UNWIND_NO_ROW ((struct unwind_row){ 0, 0, UNWIND_PAGE_MASK + 1 })

static inline __attribute__((always_inline)) struct unwind_row
unwind_search(unwind_table_ref table, struct unwind_extent extent, __u64 offset)
{
	__u64 page = (offset >> UNWIND_PAGE_BITS) - extent.first_page;

	if (page >= extent.page_count)
		return UNWIND_NO_ROW;

	__u32 row = unwind_table_word(table, page);
	__u32 count = unwind_table_word(table, page + 1) - row;
	__u32 end = UNWIND_PAGE_MASK + 1;

	for (int i = 0; i < UNWIND_PAGE_BITS && count > 1; i++) {
		__u32 half = count / 2;
		__u32 start = unwind_table_word(table, row + half) & UNWIND_PAGE_MASK;

		if (start <= (offset & UNWIND_PAGE_MASK))
			row += half;
		else
			end = start;
		count -= half;
	}

	__u32 word = unwind_table_word(table, row);

	return (struct unwind_row){ word >> UNWIND_PAGE_BITS, word & UNWIND_PAGE_MASK, end };
}
