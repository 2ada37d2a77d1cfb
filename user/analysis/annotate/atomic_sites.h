/*
 * A function's atomic operations, and what becomes of their results. One operation is a locked
 * instruction, a loop from ldxr to stxr, or a call to one of the helpers in which GCC and Clang
 * wrap arm64's atomics.
 */
#pragma once

#include "analysis/annotate/loops.h"

struct atomic_site {
	uint32_t first, last;	   /* its instructions */
	enum operation operation;  /* an addition, either exchange, or something else */
	bool is_tested;		   /* a branch depends on the result */
	bool is_used;		   /* anything does */
	bool retries_without_load; /* no plain load of the address comes between tries */

	/* Private. */
	struct memory_operand memory;
	register_set results;
};

struct atomic_sites {
	struct atomic_site *items; /* by address */
	size_t count;
	size_t capacity;
};

/* `callees` has, by instruction, the name of what it calls, or NULL. */
struct atomic_sites atomic_sites_find(const struct function_code *code, const struct loops *loops,
				      const char *const *callees);
