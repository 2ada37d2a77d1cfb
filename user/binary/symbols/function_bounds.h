/* Where the functions around some addresses start and end. Safe on any bytes. */
#pragma once

#include "binary/flow/code_outline.h"
#include "binary/symbols/code_names.h"

/*
 * One range for each address, in their order; the caller frees them. They come from the file's own
 * symbols, or where it is stripped, from Go's table, the unwind information or the flow of its
 * instructions. An address that none of these covers gets an empty range.
 */
struct code_range *function_bounds_find(const struct elf_file *file,
					const struct address_list *addresses);
