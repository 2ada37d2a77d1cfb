/* A map from 64-bit keys to pointers. Keys can be removed. All zeroes is an empty map. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct hash_slot {
	uint64_t key;
	void *value; /* NULL in a free slot */
};

struct hash_map {
	struct hash_slot *slots;
	size_t slot_count;
	size_t count;
	uint64_t multiplier;
};

void hash_map_deinit(struct hash_map *map);

/* NULL if the key is absent. */
void *hash_map_get(const struct hash_map *map, uint64_t key);
/* A NULL value removes the key. */
void hash_map_set(struct hash_map *map, uint64_t key, void *value);

/* The map must not change meanwhile. */
#define hash_map_for_each(slot, map)                                        \
	for (struct hash_slot *slot = (map)->slots;                         \
	     (slot) && (slot) < (map)->slots + (map)->slot_count; (slot)++) \
		if ((slot)->value)
