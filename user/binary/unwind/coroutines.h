/*
 * Rules for the assembly of coroutine libraries, which has no CFI or CFI that does not tell.
 *
 * A library starts a coroutine by jumping to its function with a made-up return address, that of a
 * stub which ends the coroutine. That stub is the root of the stack. Two designs are known, by
 * their instructions, since they are often stripped or renamed: glibc's makecontext(), and Boost's
 * fcontext, which many other libraries have copied.
 */
#pragma once

#include "binary/unwind/unwind_builder.h"

void coroutines_describe(struct unwind_builder *builder, const struct elf_file *file,
			 const struct cfi *cfi);

/* Makes a root of the stub from `start` up to `end`. */
void coroutines_add_root(struct unwind_builder *builder, uint64_t start, uint64_t end);

/* The rest is written once per architecture, in coroutine_code.c. */

/* Whether a function's code is the stub of makecontext(). */
bool coroutine_code_ends_context(struct cursor code);

/* Describes any functions of fcontext among the `size` bytes that are loaded at `address`. */
void coroutine_code_describe(struct unwind_builder *builder, const uint8_t *code, size_t size,
			     uint64_t address);
