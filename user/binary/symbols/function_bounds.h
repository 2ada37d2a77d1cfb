/* Where the functions around some addresses start and end. Safe on any bytes. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/symbols/code_names.h"

/* Linked addresses. Empty when `end` is 0. */
struct code_range {
	uint64_t start;
	uint64_t end;
};

/*
 * One range for each address, in their order; the caller frees them. They come from the file's own
 * symbols, or where it is stripped, from Go's table and the unwind information. An address that
 * none of these covers gets an empty range.
 */
struct code_range *function_bounds_find(const struct elf_file *file,
					const struct address_list *addresses);
