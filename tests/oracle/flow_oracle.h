/*
 * Judges derived unwind rules by the compiler's own. The flow analysis is run on a file as if it
 * had no CFI, and the fields of each instruction's rule are compared with what libdw reads from the
 * CFI.
 */
#pragma once

#include "binary/elf/elf_file.h"
#include "shared/unwind_rule.h"

/* Counts of instructions. Padding, and code that has no CFI, are in none. */
struct oracle_score {
	size_t right;
	/*
	 * Those of them where the rule names another place than the CFI does, as after a pop. That
	 * both hold the same value rests on the analysis's own state.
	 */
	size_t right_by_state;
	size_t wrong;
	size_t without_rule; /* or with one that has lost a register whose place the CFI gives */
	size_t not_judged;   /* the CFI is not exact there, or is an expression beyond us */
	size_t code_bytes;
	size_t functions;	/* by the CFI */
	size_t functions_found; /* with the same start */
};

/* Either may be NULL. */
struct oracle_options {
	FILE *log;				 /* gets a line for each fault */
	void (*spoil)(struct unwind_rule *rule); /* to show that the oracle sees a fault */
};

/* For either architecture. */
struct oracle_score flow_oracle_score(const struct elf_file *file, struct oracle_options options);
