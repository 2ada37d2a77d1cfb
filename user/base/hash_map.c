#include "base/hash_map.h"

#include <stdbool.h>

#include "base/memory.h"

void hash_map_deinit(struct hash_map *map)
{
	free(map->slots);
	*map = (struct hash_map){};
}

static size_t home_of(const struct hash_map *map, uint64_t key)
{
	key *= map->multiplier;
	return (key ^ key >> 32) * map->multiplier >> 32 & (map->slot_count - 1);
}

static struct hash_slot *find_slot(const struct hash_map *map, uint64_t key)
{
	size_t index = home_of(map, key);

	while (map->slots[index].value && map->slots[index].key != key)
		index = (index + 1) & (map->slot_count - 1);
	return &map->slots[index];
}

void *hash_map_get(const struct hash_map *map, uint64_t key)
{
	return map->count ? find_slot(map, key)->value : NULL;
}

/* The multiplier is random, since untrusted processes choose some keys. */
static void grow(struct hash_map *map)
{
	struct hash_map old = *map;

	map->slot_count = MAX(2 * old.slot_count, 16);
	map->slots = xcalloc(map->slot_count, sizeof(*map->slots));
	arc4random_buf(&map->multiplier, sizeof(map->multiplier));
	map->multiplier |= 1;
	hash_map_for_each(slot, &old)
		*find_slot(map, slot->key) = *slot;
	free(old.slots);
}

/* Moves back the entries that a search could no longer reach past the hole. */
static void close_hole(struct hash_map *map, size_t hole)
{
	size_t mask = map->slot_count - 1;

	for (size_t next = (hole + 1) & mask; map->slots[next].value; next = (next + 1) & mask) {
		if (((next - home_of(map, map->slots[next].key)) & mask) < ((next - hole) & mask))
			continue;
		map->slots[hole] = map->slots[next];
		map->slots[next].value = NULL;
		hole = next;
	}
}

void hash_map_set(struct hash_map *map, uint64_t key, void *value)
{
	if (2 * map->count >= map->slot_count)
		grow(map);

	struct hash_slot *slot = find_slot(map, key);
	bool was_present = slot->value;

	*slot = (struct hash_slot){ key, value };
	map->count = map->count + !!value - was_present;
	if (was_present && !value)
		close_hole(map, slot - map->slots);
}
