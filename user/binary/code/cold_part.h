/* Where a compiler has put the seldom-run part of a function. Safe on any bytes, and quick. */
#pragma once

#include "binary/flow/code_outline.h"

/*
 * That is where a conditional branch out of `function` leads. Its bounds come from the index of the
 * unwind information, since a stripped file has no symbol for it. Empty if there is none.
 */
struct code_range cold_part_of(const struct elf_file *file, struct code_range function);

/* The bounds, by that index, of the code around a linked address. Empty for 0. */
struct code_range indexed_function_at(const struct elf_file *file, uint64_t target);
