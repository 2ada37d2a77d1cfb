/*
 * Functions that share one copy of their code, because the linker or the compiler found them
 * identical (identical code folding). We call them twins. An address does not say which twin ran,
 * so its place gets the frames of each, and frames of its own that name them all.
 *
 * Several symbols at one address may also be aliases of one function. Twins differ from aliases in
 * that each has its own definition or line table rows in the DWARF; dwarf_twins.h looks for those.
 * Without DWARF, mangled names count as twins if the linker is one that can fold.
 */
#pragma once

#include "binary/elf/elf_file.h"
#include "binary/symbols/symbol_search.h"

struct folded_symbol {
	char *name;
	bool has_twin;
};

/* A sampled function, which may turn out to be several. */
struct folded_function {
	uint64_t start;
	uint64_t size;
	VECTOR(struct folded_symbol) symbols; /* all that span just this code */
	size_t line_copies;		      /* how many times line tables describe it */
	size_t definitions;		      /* in the DWARF, counting repeats of one function */
	/* For each twin in turn, a place for each of the function's sampled addresses. */
	VECTOR(struct code_place) twin_places;
};

struct folded_code {
	VECTOR(struct folded_function) functions; /* by start */
	const struct address_list *addresses;
	bool linker_folds; /* it is gold, lld or mold; GNU ld cannot */
	bool has_aliases;  /* some function has more than one symbol */
};

/* `search` has been offered all the symbols for `addresses`, which must outlive the result. */
struct folded_code folded_code_of(const struct elf_file *file, struct symbol_search *search,
				  const struct address_list *addresses);
void folded_code_deinit(struct folded_code *code);

/* Gives the functions their symbols from one file. Does nothing unless `has_aliases`. */
void folded_code_add_symbols(struct folded_code *code, const struct elf_file *file);

/* NULL if no sampled function holds the address. */
struct folded_function *folded_code_find(const struct folded_code *code, uint64_t address);

/* The sampled addresses in a function. The list is a view, not to be freed. */
struct address_list folded_code_addresses(const struct folded_code *code,
					  const struct folded_function *function);

/* Rewrites the places of functions that have twins. Call it once all places have their frames. */
void folded_code_apply(struct folded_code *code, struct code_names *names);
