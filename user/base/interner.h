/*
 * Gives each distinct byte string a dense id: 0, 1, 2… in order of arrival. A vector indexed by
 * that id makes it a map whose keys are never removed; hash_map.h is for keys that are. All zeroes
 * is an empty interner. A struct used as a key must have no padding.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

struct interner_entry {
	const void *bytes;
	uint32_t size;
	uint32_t hash;
};

struct interner {
	VECTOR(struct interner_entry) entries;
	VECTOR(char *) blocks;
	size_t block_used;
	size_t block_size;
	uint32_t *slots; /* id + 1; 0 is free */
	size_t slot_count;
	uint64_t seed;
};

void interner_deinit(struct interner *interner);
#define AUTO_INTERNER CLEANUP(interner_deinit) struct interner

/* Returns the key's id. A new key gets the id that interner_count() had before the call. */
uint32_t interner_add(struct interner *interner, const void *key, size_t size);
bool interner_find(const struct interner *interner, const void *key, size_t size, uint32_t *id);

static inline size_t interner_count(const struct interner *interner)
{
	return interner->entries.count;
}

/* The stored copy: 8-byte aligned, followed by a NUL, and in place until interner_deinit(). */
static inline const void *interner_key(const struct interner *interner, uint32_t id)
{
	return interner->entries.items[id].bytes;
}

static inline size_t interner_key_size(const struct interner *interner, uint32_t id)
{
	return interner->entries.items[id].size;
}
