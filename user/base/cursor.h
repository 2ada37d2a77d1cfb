/*
 * Bounds-checked reading of untrusted little-endian bytes. A read past the end gives 0, empties
 * the cursor and sets `failed` for good, so a parser reads a whole record and checks once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct cursor {
	const uint8_t *next;
	size_t left;
	bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
	return (struct cursor){ .next = bytes, .left = size };
}

/* Returns the next `size` bytes and steps over them, or NULL. */
static inline const void *cursor_take(struct cursor *cursor, uint64_t size)
{
	const uint8_t *bytes = cursor->next;

	if (size > cursor->left || !bytes) {
		cursor->failed = true;
		cursor->left = 0;
		return NULL;
	}
	cursor->next += size;
	cursor->left -= size;
	return bytes;
}

/* Takes the next `size` bytes as a cursor of their own. */
static inline struct cursor cursor_split(struct cursor *cursor, uint64_t size)
{
	const void *bytes = cursor_take(cursor, size);

	return (struct cursor){ .next = bytes, .left = bytes ? size : 0, .failed = !bytes };
}

/* A copy that starts `offset` bytes further on. */
static inline struct cursor cursor_at(struct cursor cursor, uint64_t offset)
{
	cursor_take(&cursor, offset);
	return cursor;
}

/* `size` is at most 8. */
static inline uint64_t cursor_unsigned(struct cursor *cursor, size_t size)
{
	const void *bytes = cursor_take(cursor, size);
	uint64_t value = 0;

	if (bytes)
		memcpy(&value, bytes, size);
	return value;
}

static inline uint8_t cursor_u8(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 1);
}

static inline uint16_t cursor_u16(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 2);
}

static inline uint32_t cursor_u32(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 4);
}

static inline uint64_t cursor_u64(struct cursor *cursor)
{
	return cursor_unsigned(cursor, 8);
}

static inline uint64_t cursor_leb128(struct cursor *cursor, bool is_signed)
{
	uint64_t value = 0;

	for (unsigned int shift = 0; shift < 64; shift += 7) {
		uint8_t byte = cursor_u8(cursor);

		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte & 0x80)
			continue;
		if (is_signed && (byte & 0x40) && shift + 7 < 64)
			value |= UINT64_MAX << (shift + 7);
		return value;
	}
	cursor_take(cursor, UINT64_MAX);
	return 0;
}

static inline uint64_t cursor_uleb128(struct cursor *cursor)
{
	return cursor_leb128(cursor, false);
}

static inline int64_t cursor_sleb128(struct cursor *cursor)
{
	return (int64_t)cursor_leb128(cursor, true);
}

/* A NUL-terminated string that ends inside the cursor, or NULL. */
static inline const char *cursor_string(struct cursor *cursor)
{
	size_t length = cursor->left ? strnlen((const char *)cursor->next, cursor->left) : 0;

	return cursor_take(cursor, length + 1);
}

static inline bool cursor_starts_with(struct cursor cursor, const void *bytes, size_t size)
{
	return cursor.left >= size && !memcmp(cursor.next, bytes, size);
}
