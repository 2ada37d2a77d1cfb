/* Unwind rules for Go code, from the frame sizes in its own table. */
#pragma once

#include "binary/unwind/unwind_builder.h"

/* Adds nothing for a file with no Go in it. */
void go_unwind_describe(struct unwind_builder *builder, const struct elf_file *file);
