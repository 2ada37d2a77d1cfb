/* Evaluates the DWARF expressions that CFI may hold. */
#pragma once

#include "binary/elf/cfi.h"

struct dwarf_frame_access {
	void *context;
	bool (*read_register)(void *context, uint64_t number, uint64_t *value);
	bool (*read_memory)(void *context, uint64_t address, uint64_t *value);
};

/* `initial`, unless NULL, starts on the stack. Fails on anything invalid, unknown or endless. */
bool dwarf_expression_evaluate(struct cfi_expression expression, const uint64_t *initial,
			       const struct dwarf_frame_access *frame, uint64_t *result);
