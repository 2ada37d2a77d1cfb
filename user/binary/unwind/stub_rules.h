/* Unwind rules for the PLT, which some linkers leave without CFI. */
#pragma once

#include "binary/unwind/unwind_builder.h"

void stub_rules_describe(struct unwind_builder *builder, const struct elf_file *file);
