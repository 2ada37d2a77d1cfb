/*
 * Judges derived unwind rules by the compiler's own. The flow analysis is run on a file as if it
 * had no CFI, and each instruction's rule is compared with what libdw reads from the CFI.
 */
#pragma once

#include "binary/elf/elf_file.h"

/* Counts of instructions. Padding, and code that has no CFI, are in none. */
struct oracle_score {
	size_t right;
	size_t wrong;
	size_t without_rule;
	size_t not_judged; /* the CFI is an expression that we cannot compare, or is not exact there
			    */
	size_t code_bytes;
	size_t functions;	/* by the CFI */
	size_t functions_found; /* with the same start */
};

/* For either architecture. If there is a `log`, it gets a line for each fault. */
struct oracle_score flow_oracle_score(const struct elf_file *file, FILE *log);
