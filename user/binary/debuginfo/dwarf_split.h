/* Private to dwarf_names: finds the half of a unit that -gsplit-dwarf left in a .dwo file. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/debuginfo/debug_finder.h"

/*
 * Looks in the target's root, and then with each debug folder for a root. libdw checks the unit's
 * ID. It cannot be handed a file, so the process's root is changed while libdw opens one.
 */
bool dwarf_split_find(const struct debug_search *search, const struct elf_file *file,
		      Dwarf_Die *skeleton, Dwarf_Die *result);
