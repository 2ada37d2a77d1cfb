/* An unwind table as bytes, for the way from a worker to the process that started it. */
#pragma once

#include "binary/unwind/unwind_table.h"

/* A table at every one of the compiler's limits is smaller. */
#define TABLE_TRANSFER_MOST_BYTES (96UL << 20)

void table_transfer_write(const struct unwind_table *table, FILE *out);

/*
 * The bytes, `size` of them, are untrusted. Returns NULL unless they are a table that no search and
 * no step can be led out of.
 */
struct unwind_table *table_transfer_read(FILE *in, uint64_t size);
