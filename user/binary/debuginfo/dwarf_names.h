/* Inlined calls and source lines, from DWARF. Only the units that hold an address are parsed. */
#pragma once

#include "binary/debuginfo/debug_finder.h"
#include "binary/symbols/folded_code.h"

bool dwarf_is_in(const struct elf_file *file);

/*
 * Gives frames to the places that have none, where `file`, found at `path`, describes them. The
 * outermost frame has no name if the DWARF has only a line. For a symbolizer's worker alone: it
 * changes the process's root while libdw opens .dwo files. `binary` has the code; only
 * SUBJECT_FIELDS needs it. `folded` gets the twins of its functions; only SUBJECT_CODE needs it.
 */
void dwarf_names_add(const struct elf_file *file, const char *path, const struct elf_file *binary,
		     const struct debug_search *search, struct folded_code *folded);
