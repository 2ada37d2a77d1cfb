#include "capture/layouts.h"

#define MOST_CHUNKS (LAYOUT_CHUNK_MASK + 1)

static bool load_table(struct layouts *layouts, struct code_file *file)
{
	const struct bpf_map *tables = layouts->sampler->bpf->maps.tables;
	uint32_t first = TABLE_FIRST_UNIT + layouts->units_used;
	size_t size = file->table->unit_count * sizeof(union unwind_unit);

	if (first + file->table->unit_count > bpf_map__max_entries(tables)) {
		layouts->ran_out = true;
		return false;
	}

	AUTO_WINDOW window = map_window_open(tables, first * sizeof(union unwind_unit), size, true);

	if (!window.bytes)
		return false;
	memcpy(window.bytes, file->table->units, size);
	layouts->units_used += file->table->unit_count;
	file->table_unit = first;
	return true;
}

static uint32_t table_of(struct layouts *layouts, struct code_file *file)
{
	if (file->jit || layouts->sampler->settings.method == UNWIND_FRAME_POINTERS)
		return TABLE_JIT;
	if (!file->table)
		return file->table_was_tried ? TABLE_NONE : TABLE_NOT_LOADED;
	return file->table_unit || load_table(layouts, file) ? file->table_unit : TABLE_NOT_LOADED;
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

		mapping->awaits_table = table == TABLE_NOT_LOADED && !file->table;
		append(list,
		       (struct layout_mapping){ .start = mapping->start,
						.end = mapping->end,
						.location = mapping->location,
						.extent = file->table ? file->table->extent :
									(struct unwind_extent){},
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
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = &update, .ctx_size_in = sizeof(update));

	bpf_prog_test_run_opts(bpf_program__fd(layouts->sampler->bpf->progs.set_layout), &run);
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
