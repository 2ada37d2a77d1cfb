#include "base/interner.h"

#include <string.h>

#define FIRST_BLOCK_SIZE 1024UL
#define LARGEST_BLOCK_SIZE (256UL << 10)

static uint64_t fold_multiply(uint64_t a, uint64_t b)
{
	unsigned __int128 product = (unsigned __int128)a * b;

	return (uint64_t)product ^ (uint64_t)(product >> 64);
}

/* Seeded at random, so that keys from an untrusted process cannot be chosen to collide. */
static uint32_t hash_key(uint64_t seed, const unsigned char *key, size_t size)
{
	const uint64_t multiplier = 0x9e3779b97f4a7c15;
	uint64_t hash = seed + size;
	uint64_t word;

	for (; size >= sizeof(word); key += sizeof(word), size -= sizeof(word)) {
		memcpy(&word, key, sizeof(word));
		hash = fold_multiply(hash ^ word, multiplier);
	}
	for (word = 0; size; size--)
		word = word << 8 | *key++;
	return fold_multiply(hash ^ word, multiplier);
}

/*
 * An id needs only a slot's low bits. The rest hold part of the hash, so that a probe seldom has to
 * read the entry.
 */
static uint32_t tag_of(const struct interner *interner, uint32_t hash)
{
	return hash & ~(uint32_t)(interner->slot_count - 1);
}

static uint32_t id_in_slot(const struct interner *interner, uint32_t slot)
{
	return (slot & (interner->slot_count - 1)) - 1;
}

/* The slot that holds the key, or the free one where it belongs. */
static uint32_t *find_slot(const struct interner *interner, const struct interner_entry *key)
{
	for (size_t i = key->hash;; i++) {
		uint32_t *slot = &interner->slots[i & (interner->slot_count - 1)];

		if (!*slot)
			return slot;
		if (tag_of(interner, *slot ^ key->hash))
			continue;

		const struct interner_entry *entry =
			&interner->entries.items[id_in_slot(interner, *slot)];

		if (entry->hash == key->hash && entry->size == key->size &&
		    (!key->size || !memcmp(entry->bytes, key->bytes, key->size)))
			return slot;
	}
}

static void grow_slots(struct interner *interner)
{
	if (!interner->slots)
		arc4random_buf(&interner->seed, sizeof(interner->seed));
	free(interner->slots);
	interner->slot_count = MAX(16, interner->slot_count * 2);
	interner->slots = xcalloc(interner->slot_count, sizeof(*interner->slots));
	for (size_t id = 0; id < interner->entries.count; id++) {
		const struct interner_entry *entry = &interner->entries.items[id];

		*find_slot(interner, entry) = tag_of(interner, entry->hash) | (id + 1);
	}
}

static const void *store_key(struct interner *interner, const void *key, size_t size)
{
	size_t padded = roundup(size + 1, 8);

	if (padded > interner->block_size - interner->block_used) {
		size_t next = MAX(FIRST_BLOCK_SIZE, interner->block_size * 2);

		interner->block_size = MAX(padded, MIN(next, LARGEST_BLOCK_SIZE));
		interner->block_used = 0;
		vector_push(&interner->blocks, xcalloc(1, interner->block_size));
	}

	char *copy = *vector_last(&interner->blocks) + interner->block_used;

	interner->block_used += padded;
	return size ? memcpy(copy, key, size) : copy;
}

uint32_t interner_add(struct interner *interner, const void *key, size_t size)
{
	if (interner->entries.count * 2 >= interner->slot_count)
		grow_slots(interner);

	struct interner_entry entry = { key, size, hash_key(interner->seed, key, size) };
	uint32_t *slot = find_slot(interner, &entry);

	if (!*slot) {
		entry.bytes = store_key(interner, key, size);
		vector_push(&interner->entries, entry);
		*slot = tag_of(interner, entry.hash) | interner->entries.count;
	}
	return id_in_slot(interner, *slot);
}

bool interner_find(const struct interner *interner, const void *key, size_t size, uint32_t *id)
{
	if (!interner->slots)
		return false;

	struct interner_entry entry = { key, size, hash_key(interner->seed, key, size) };
	uint32_t slot = *find_slot(interner, &entry);

	if (slot)
		*id = id_in_slot(interner, slot);
	return slot;
}

void interner_deinit(struct interner *interner)
{
	vector_for_each(block, &interner->blocks)
		free(*block);
	vector_deinit(&interner->blocks);
	vector_deinit(&interner->entries);
	free(interner->slots);
	*interner = (struct interner){};
}
