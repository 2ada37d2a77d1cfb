/* Hands out room in a map that holds unwind tables. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct unit_range {
	uint64_t first;
	uint64_t count;
};

struct table_arena {
	uint32_t first;
	uint32_t end;
	VECTOR(struct unit_range) taken; /* in order */
};

/* An empty one, of the units from `first` up to `end`. */
struct table_arena table_arena_create(uint32_t first, uint32_t end);
void table_arena_deinit(struct table_arena *arena);

/* The first unit of the lowest gap that is large enough, or 0. */
uint32_t table_arena_take(struct table_arena *arena, uint32_t count);
/* For room that an earlier loader took. */
void table_arena_mark(struct table_arena *arena, uint32_t first, uint32_t count);
void table_arena_free(struct table_arena *arena, uint32_t first);
