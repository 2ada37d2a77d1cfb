/* Go's names, lines and inlined calls, from its own table rather than from DWARF. */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/symbols/code_names.h"

/* Gives frames to the places that are in Go code. */
void go_names_add(const struct elf_file *file, struct code_names *names);
