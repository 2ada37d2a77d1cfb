/* Private to dwarf_names: the frames of the sampled addresses of one compilation unit. */
#pragma once

#include <elfutils/libdw.h>

#include "binary/debuginfo/dwarf_lines.h"
#include "binary/symbols/code_names.h"

/*
 * Adds frames to the places at `addresses`, in one walk of the unit's entries and one of its line
 * table. For split DWARF, `entries` is the unit in the .dwo file; otherwise it is `unit`.
 */
void dwarf_unit_name(Dwarf_Die *unit, Dwarf_Die *entries, const struct line_sections *sections,
		     const struct address_list *addresses, struct code_names *names);
