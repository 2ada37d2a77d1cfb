#include "capture/processes/mapping_snapshots.h"

#include "base/clock.h"
#include "capture/processes/catalog.h"

#define MOST_CHUNKS (LAYOUT_CHUNK_MASK + 1)

void layouts_init(struct layouts *layouts, struct sampler *sampler)
{
	layouts->sampler = sampler;
	layouts->arena.first = TABLE_FIRST_UNIT;
	layouts->arena.end = bpf_map__max_entries(sampler->bpf->maps.tables);
	/* No loader makes a layout each microsecond, so no id is ever used twice. */
	layouts->first_id = layouts->last_id = clock_now() / 1000;
}

void layouts_deinit(struct layouts *layouts)
{
	table_arena_deinit(&layouts->arena);
	cleanup_close(&layouts->catalog_fd);
}

void layouts_inherit(struct layouts *layouts, const struct code_files *files)
{
	hash_map_for_each(slot, &files->by_id) {
		struct loaded_table loaded = ((struct code_file *)slot->value)->loaded;

		if (loaded.first_unit)
			table_arena_mark(&layouts->arena, loaded.first_unit, loaded.unit_count);
	}
}

void layouts_delete_inherited(struct layouts *layouts)
{
	int map = bpf_map__fd(layouts->sampler->bpf->maps.layouts);
	AUTO_FREE VECTOR(uint64_t) inherited = {};

	for (uint64_t key = 0; !bpf_map_get_next_key(map, &key, &key);) {
		if (key >> LAYOUT_CHUNK_BITS <= layouts->first_id)
			vector_push(&inherited, key);
	}
	vector_for_each(key, &inherited)
		bpf_map_delete_elem(map, key);
	layouts->has_deleted = true;
}

void layouts_release_unused(struct layouts *layouts, const struct code_files *files,
			    uint64_t time_ns)
{
	hash_map_for_each(slot, &files->by_id) {
		const struct code_file *file = slot->value;

		if (file->used_ns < time_ns) {
			table_arena_free(&layouts->arena, file->loaded.first_unit);
			if (file->is_catalogued)
				catalog_remove(layouts->catalog_fd, file);
		} else if (file->is_catalogued && !file->is_dormant) {
			catalog_save(layouts->catalog_fd, file);
		}
	}
}

static bool load_table(struct layouts *layouts, struct code_file *file)
{
	uint32_t count = file->table->unit_count;
	uint32_t first = table_arena_take(&layouts->arena, count);

	if (!first) {
		layouts->ran_out = true;
		return false;
	}

	AUTO_WINDOW window = map_window_open(layouts->sampler->bpf->maps.tables,
					     first * sizeof(union unwind_unit),
					     count * sizeof(union unwind_unit), true);

	if (!window.bytes) {
		table_arena_free(&layouts->arena, first);
		return false;
	}
	memcpy(window.bytes, file->table->units, count * sizeof(union unwind_unit));
	file->loaded = (struct loaded_table){ first, count, file->table->extent };
	file->is_catalogued = false;
	return true;
}

static uint32_t table_of(struct layouts *layouts, struct code_file *file)
{
	if (file->jit || layouts->sampler->settings.method == UNWIND_FRAME_POINTERS)
		return TABLE_JIT;
	if (file->loaded.first_unit || (file->table && load_table(layouts, file)))
		return file->loaded.first_unit;
	return file->table_was_tried && !file->table ? TABLE_NONE : TABLE_NOT_LOADED;
}

typedef VECTOR(struct layout_mapping) mapping_list;

/* Joins the pieces that a JIT's changes of protection leave. */
static void append(mapping_list *list, struct layout_mapping mapping)
{
	struct layout_mapping *last = list->count ? vector_last(list) : NULL;

	if (last && last->end == mapping.start &&
	    last->location + (last->end - last->start) == mapping.location &&
	    (mapping.location & LOCATION_OFFSET_MASK))
		last->end = mapping.end;
	else
		vector_push(list, mapping);
}

/* Ends with at least one unused entry, so that a search always finds something. */
static void list_mappings(struct layouts *layouts, const struct address_space *space,
			  mapping_list *list)
{
	vector_for_each(mapping, &space->mappings) {
		struct code_file *file = mapping->file;
		uint32_t table = table_of(layouts, file);

		if (layouts->catalog_fd >= 0 && !file->is_catalogued)
			file->is_catalogued = catalog_save(layouts->catalog_fd, file);
		mapping->awaits_table = table == TABLE_NOT_LOADED && !file->table;
		append(list, (struct layout_mapping){ .start = mapping->start,
						      .end = mapping->end,
						      .location = mapping->location,
						      .extent = file->loaded.extent,
						      .table = table });
	}
	list->count = MIN(list->count, MOST_CHUNKS * LAYOUT_CHUNK_SIZE - 1);
	do
		vector_push(list, (struct layout_mapping){ .start = LAYOUT_NOWHERE,
							   .end = LAYOUT_NOWHERE });
	while (list->count % LAYOUT_CHUNK_SIZE);
}

static void delete_chunks(struct layouts *layouts, uint64_t layout)
{
	for (uint64_t key = layout & ~LAYOUT_CHUNK_MASK; layout && key <= layout; key++) {
		bpf_map_delete_elem(bpf_map__fd(layouts->sampler->bpf->maps.layouts), &key);
		layouts->has_deleted = true;
	}
}

/* Returns the new layout's handle, or 0. */
static uint64_t write_layout(struct layouts *layouts, const struct address_space *space)
{
	int map = bpf_map__fd(layouts->sampler->bpf->maps.layouts);
	AUTO_FREE mapping_list list = {};
	uint64_t key = ++layouts->last_id << LAYOUT_CHUNK_BITS;

	list_mappings(layouts, space, &list);
	/* The map reuses a deleted element at once. */
	if (layouts->has_deleted)
		sampler_wait_for_samples(layouts->sampler);
	layouts->has_deleted = false;
	for (size_t first = 0; first < list.count; first += LAYOUT_CHUNK_SIZE, key++) {
		if (bpf_map_update_elem(map, &key, &list.items[first], BPF_NOEXIST)) {
			delete_chunks(layouts, key);
			layouts->ran_out = true;
			return 0;
		}
	}
	return key - 1;
}

static void set_layout(const struct layouts *layouts, struct layout_update update)
{
	sampler_run(layouts->sampler, PROGRAM_SET_LAYOUT, &update, sizeof(update));
}

void layouts_publish(struct layouts *layouts, uint32_t pid, struct address_space *space,
		     uint64_t as_of_ns)
{
	uint64_t old = space->layout;

	if (!old || space->layout_is_stale)
		space->layout = write_layout(layouts, space);
	space->layout_is_stale = false;
	set_layout(layouts, (struct layout_update){ pid, space->layout, as_of_ns });
	if (old != space->layout)
		delete_chunks(layouts, old);
}

void layouts_withdraw(struct layouts *layouts, uint32_t pid)
{
	set_layout(layouts, (struct layout_update){ pid, 0, UINT64_MAX });
}

void layouts_discard(struct layouts *layouts, struct address_space *space)
{
	delete_chunks(layouts, space->layout);
	space->layout = 0;
}
