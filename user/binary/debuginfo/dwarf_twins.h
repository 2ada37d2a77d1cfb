/*
 * Private to dwarf_names: the frames of each of the functions that were folded into one
 * (folded_code.h).
 *
 * Every linker points the line table rows of all twins at the copy that it keeps, so a unit holds a
 * twin if it has rows there. gold does the same with their entries. lld and mold mark the entries
 * of all but one as discarded, which loses their addresses. Such an entry is known by its symbol,
 * and where it has the same inlined calls and call sites in the same order as an entry that was
 * kept, it borrows their addresses. GCC, when it folds, leaves an entry with no code and no rows.
 */
#pragma once

#include <elfutils/libdw.h>

#include "binary/debuginfo/dwarf_lines.h"
#include "binary/symbols/folded_code.h"

struct twin_search;

/* The arguments must outlive the result. */
struct twin_search *twin_search_create(struct folded_code *code,
				       const struct line_sections *sections,
				       struct code_names *names);
void twin_search_destroy(struct twin_search *search);
DEFINE_AUTO(twin_search)

/* Reads a unit's line table if it may describe a twin. True if it does: then call the next. */
bool twin_search_read_lines(struct twin_search *search, Dwarf_Die *unit);
/* For split DWARF, `entries` is the unit in the .dwo file; otherwise it is the unit itself. */
void twin_search_read_entries(struct twin_search *search, Dwarf_Die *entries);

/* Fills in the `twin_places` of the functions. */
void twin_search_finish(struct twin_search *search);
