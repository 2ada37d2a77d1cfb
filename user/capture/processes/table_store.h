/*
 * Puts unwind tables where BPF reads them. The first segment of that space comes with the sampler.
 * When it is full the store adds others, each a map of its own, as far as the sampler's settings
 * allow. A table lies within one segment.
 */
#pragma once

#include "binary/unwind/unwind_table.h"
#include "capture/maps/sampler.h"
#include "capture/processes/table_arena.h"

struct table_segment {
	struct kernel_object map;
	struct table_arena arena;
};

struct table_store {
	const struct sampler *sampler;
	VECTOR(struct table_segment) segments;
};

/* It takes over the segments that an earlier loader added, with no tables in them. */
struct table_store table_store_create(const struct sampler *sampler);
/* Leaves the maps as they are. */
void table_store_deinit(struct table_store *store);

/* Returns the table's first unit, or 0 if there is no room. */
uint32_t table_store_add(struct table_store *store, const struct unwind_table *table);
/* For a table that an earlier loader added. */
void table_store_mark(struct table_store *store, uint32_t first, uint32_t count);
void table_store_remove(struct table_store *store, uint32_t first);
