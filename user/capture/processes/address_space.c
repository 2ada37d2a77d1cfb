#include "capture/processes/address_space.h"

#include "shared/location.h"
#include "shared/unwind_state.h"

#define MOST_MAPPINGS (1U << 16)

/* The path is in the same allocation. */
static struct mapped_region *copy_region(const struct mapped_region *region)
{
	size_t path_size = strlen(region->path) + 1;
	struct mapped_region *copy = xcalloc(1, sizeof(*copy) + path_size);

	*copy = *region;
	copy->path = memcpy(copy + 1, region->path, path_size);
	return copy;
}

static struct code_mapping copy_mapping(struct code_mapping mapping)
{
	if (mapping.region)
		mapping.region = copy_region(mapping.region);
	return mapping;
}

struct address_space *address_space_create(void)
{
	struct address_space *space = xcalloc(1, sizeof(*space));

	space->references = 1;
	return space;
}

struct address_space *address_space_clone(const struct address_space *space)
{
	struct address_space *clone = address_space_create();

	vector_for_each(mapping, &space->mappings)
		vector_push(&clone->mappings, copy_mapping(*mapping));
	return clone;
}

void address_space_destroy(struct address_space *space)
{
	vector_for_each(mapping, &space->mappings)
		free(mapping->region);
	vector_deinit(&space->mappings);
	free(space);
}

struct code_mapping *address_space_find(const struct address_space *space, uint64_t address)
{
	size_t rank = vector_rank(&space->mappings, address);

	return rank && address < space->mappings.items[rank - 1].end ?
		       &space->mappings.items[rank - 1] :
		       NULL;
}

bool address_space_overlaps(const struct address_space *space, uint64_t start, uint64_t end)
{
	size_t rank = vector_rank(&space->mappings, end - 1);

	return rank && start < space->mappings.items[rank - 1].end;
}

static void insert(struct address_space *space, struct code_mapping mapping)
{
	size_t index = vector_rank(&space->mappings, mapping.start);

	vector_push(&space->mappings, mapping);
	memmove(&space->mappings.items[index + 1], &space->mappings.items[index],
		(space->mappings.count - 1 - index) * sizeof(mapping));
	space->mappings.items[index] = mapping;
}

/* Makes `address` a border between mappings. */
static void split_at(struct address_space *space, uint64_t address)
{
	struct code_mapping *lower = address_space_find(space, address);

	if (!lower || lower->start == address)
		return;

	struct code_mapping upper = copy_mapping(*lower);

	upper.location += address - upper.start;
	upper.start = lower->end = address;
	insert(space, upper);
}

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end)
{
	if (!address_space_overlaps(space, start, end))
		return;
	split_at(space, start);
	split_at(space, end);

	size_t first = start ? vector_rank(&space->mappings, start - 1) : 0;
	size_t after = vector_rank(&space->mappings, end - 1);

	for (size_t i = first; i < after; i++)
		free(space->mappings.items[i].region);
	memmove(&space->mappings.items[first], &space->mappings.items[after],
		(space->mappings.count - after) * sizeof(struct code_mapping));
	space->mappings.count -= after - first;
	space->snapshot_is_stale = true;
}

void address_space_map(struct address_space *space, const struct mapped_region *region)
{
	if (region->start >= region->end || !unwind_could_be_code(region->end - 1))
		return;
	address_space_unmap(space, region->start, region->end);
	space->snapshot_is_stale = true;

	/* A location's offset must not run over into its file's id. */
	uint64_t end = MIN(region->end, (region->start | LOCATION_OFFSET_MASK) + 1);

	if (space->mappings.count < MOST_MAPPINGS)
		insert(space, (struct code_mapping){ .start = region->start,
						     .end = end,
						     .region = copy_region(region) });
	if (end < region->end && space->mappings.count < MOST_MAPPINGS)
		insert(space,
		       (struct code_mapping){ .start = end,
					      .end = MIN(region->end, end + LOCATION_OFFSET_MASK),
					      .region = copy_region(region) });
}

void code_mapping_set_file(struct code_mapping *mapping, struct code_file *file)
{
	uint64_t offset = mapping->start;

	if (!file->jit)
		offset += mapping->region->offset - mapping->region->start;
	offset &= LOCATION_OFFSET_MASK;
	mapping->end = MIN(mapping->end, mapping->start + (LOCATION_OFFSET_MASK + 1 - offset));
	mapping->location = (uint64_t)file->id << LOCATION_OFFSET_BITS | offset;
	mapping->file = file;
	free(TAKE(mapping->region));
}

void code_mapping_disown_jit(struct code_mapping *mapping)
{
	if (!mapping->file || !mapping->file->jit)
		return;
	mapping->file = NULL;
	mapping->region = copy_region(&(struct mapped_region){
		.start = mapping->start, .end = mapping->end, .path = "" });
}
