/* Unwind rules for the few places where glibc's CFI is wrong. Written once per architecture. */
#pragma once

#include "binary/unwind/unwind_builder.h"

void cfi_repairs_describe(struct unwind_builder *builder, const struct elf_file *file,
			  const struct cfi *cfi);
