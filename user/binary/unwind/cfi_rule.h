/* Turns a row of CFI into the compact rule that BPF can follow. */
#pragma once

#include "binary/elf/cfi.h"
#include "shared/unwind_rule.h"

/* The kind is UNWIND_GENERAL, with no operand yet, when no other says the same as the row. */
void cfi_row_to_rule(const struct cfi_row *row, struct unwind_rule *rule);
