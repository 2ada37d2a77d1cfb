#include "capture/processes/table_store.h"

#include <bpf/bpf.h>

#include "capture/maps/map_view.h"

#define UNIT_BYTES sizeof(union unwind_unit)
#define LEAST_GROWTH ((8U << 20) / UNIT_BYTES)

static void push_segment(struct table_store *store, int fd, uint32_t units)
{
	uint32_t base = store->segments.count << TABLE_SEGMENT_SHIFT;

	vector_push(&store->segments,
		    (struct table_segment){ { fd, units, UNIT_BYTES },
					    table_arena_create(base ?: TABLE_FIRST_UNIT,
							       fd < 0 ? 0 : base + units) });
}

/* This takes CAP_SYS_ADMIN. Without it, the segment's tables still serve but it gets no more. */
static int reopen_segment(const struct table_store *store, uint32_t number)
{
	uint32_t id;

	if (bpf_map_lookup_elem(sampler_map(store->sampler, "added_tables").fd, &number, &id))
		return -1;
	return MAX(bpf_map_get_fd_by_id(id), -1);
}

struct table_store table_store_create(const struct sampler *sampler)
{
	struct table_store store = { .sampler = sampler };
	struct kernel_object first = sampler_map(sampler, "tables");

	push_segment(&store, first.fd, first.entries);
	for (uint32_t i = 1; i < TABLE_SEGMENTS && sampler_added_units(sampler, i); i++)
		push_segment(&store, reopen_segment(&store, i), sampler_added_units(sampler, i));
	return store;
}

void table_store_deinit(struct table_store *store)
{
	vector_for_each(segment, &store->segments) {
		table_arena_deinit(&segment->arena);
		if (segment != store->segments.items)
			cleanup_close(&segment->map.fd);
	}
	vector_deinit(&store->segments);
}

/* Adding a segment waits for an RCU grace period, so each is half of all that there is. */
static bool grow(struct table_store *store, uint32_t needed)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_MMAPABLE | BPF_F_INNER_MAP);
	uint32_t number = store->segments.count, added = 0;

	for (uint32_t i = 1; i < number; i++)
		added += store->segments.items[i].map.entries;

	uint32_t allowed = sampler_settings(store->sampler)->table_growth / UNIT_BYTES - added;
	uint32_t half = (store->segments.items[0].map.entries + added) / 2;
	uint32_t units = MIN(MAX(needed, MAX(half, LEAST_GROWTH)), allowed);

	if (number == TABLE_SEGMENTS || units < needed)
		return false;

	AUTO_CLOSE int fd = bpf_map_create(BPF_MAP_TYPE_ARRAY, "bpfprof_tables", sizeof(uint32_t),
					   UNIT_BYTES, units, &options);

	if (fd < 0 || bpf_map_update_elem(sampler_map(store->sampler, "added_tables").fd, &number,
					  &fd, BPF_ANY))
		return false;
	sampler_set_added_units(store->sampler, number, units);
	push_segment(store, take_fd(&fd), units);
	return true;
}

static uint32_t add_to(struct table_segment *segment, const struct unwind_table *table)
{
	uint32_t first = table_arena_take(&segment->arena, table->unit_count);

	if (!first)
		return 0;

	AUTO_MAP_VIEW view = map_view_open(segment->map, (first & TABLE_SEGMENT_MASK) * UNIT_BYTES,
					   table->unit_count * UNIT_BYTES, true);

	if (!view.bytes) {
		table_arena_free(&segment->arena, first);
		return 0;
	}
	memcpy(view.bytes, table->units, table->unit_count * UNIT_BYTES);
	return first;
}

uint32_t table_store_add(struct table_store *store, const struct unwind_table *table)
{
	vector_for_each(segment, &store->segments) {
		uint32_t first = add_to(segment, table);

		if (first)
			return first;
	}
	return grow(store, table->unit_count) ? add_to(vector_last(&store->segments), table) : 0;
}

static struct table_arena *arena_of(const struct table_store *store, uint32_t unit)
{
	return &store->segments.items[MIN(unit >> TABLE_SEGMENT_SHIFT, store->segments.count - 1)]
			.arena;
}

void table_store_mark(struct table_store *store, uint32_t first, uint32_t count)
{
	table_arena_mark(arena_of(store, first), first, count);
}

void table_store_remove(struct table_store *store, uint32_t first)
{
	table_arena_free(arena_of(store, first), first);
}
