#include "capture/processes/table_arena.h"

#include <string.h>

struct table_arena table_arena_create(uint32_t first, uint32_t end)
{
	return (struct table_arena){ .first = first, .end = end };
}

void table_arena_deinit(struct table_arena *arena)
{
	vector_deinit(&arena->taken);
}

uint32_t table_arena_take(struct table_arena *arena, uint32_t count)
{
	uint64_t first = arena->first;

	vector_for_each(range, &arena->taken) {
		if (first + count <= range->first)
			break;
		first = range->first + range->count;
	}
	if (first + count > arena->end)
		return 0;
	table_arena_mark(arena, first, count);
	return first;
}

void table_arena_mark(struct table_arena *arena, uint32_t first, uint32_t count)
{
	size_t place = vector_rank(&arena->taken, first);

	vector_reserve(&arena->taken, arena->taken.count + 1);

	struct unit_range *range = &arena->taken.items[place];

	memmove(range + 1, range, (arena->taken.count++ - place) * sizeof(*range));
	*range = (struct unit_range){ first, count };
}

void table_arena_free(struct table_arena *arena, uint32_t first)
{
	size_t next = vector_rank(&arena->taken, first);
	struct unit_range *ranges = arena->taken.items;

	if (next && ranges[next - 1].first == first)
		memmove(&ranges[next - 1], &ranges[next],
			(arena->taken.count-- - next) * sizeof(*ranges));
}
