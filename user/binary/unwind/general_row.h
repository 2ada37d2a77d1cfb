/* The rows of CFI that no compact rule expresses, which a table keeps for the interpreter. */
#pragma once

#include "binary/unwind/unwind_table.h"

/* Copies `row` and its expressions into the table. Fails if they are too many or too long. */
bool general_row_keep(struct unwind_table *table, const struct cfi_row *row, int32_t *id);
