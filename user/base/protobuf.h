/* Walks the fields of an untrusted protobuf message in place. */
#pragma once

#include "base/cursor.h"

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

struct protobuf_field {
	uint64_t number;
	enum wire_type type;
	uint64_t value; /* 0 for WIRE_BYTES */
	/* The value's encoding, so that one loop reads repeated numbers, packed or not. */
	struct cursor bytes;
};

/* False at the end, and on a broken field, which sets `message->failed`. */
static inline bool protobuf_next(struct cursor *message, struct protobuf_field *field)
{
	if (!message->left)
		return false;

	uint64_t key = cursor_uleb128(message);

	*field = (struct protobuf_field){ key >> 3, key & 7, 0, *message };
	if (field->type == WIRE_BYTES) {
		field->bytes = cursor_split(message, cursor_uleb128(message));
		return !message->failed;
	}
	if (field->type == WIRE_VARINT && field->number)
		field->value = cursor_uleb128(message);
	else if (field->type == WIRE_FIXED64 || field->type == WIRE_FIXED32)
		field->value = cursor_unsigned(message, field->type == WIRE_FIXED64 ? 8 : 4);
	else
		cursor_take(message, UINT64_MAX);
	field->bytes.left -= message->left;
	return !message->failed;
}

#define protobuf_for_each(field, message) \
	for (struct protobuf_field field; protobuf_next(message, &(field));)

/* Sets `values[n]` from each numeric field n below `count`. False if the message is broken. */
static inline bool protobuf_numbers(struct cursor message, uint64_t *values, size_t count)
{
	protobuf_for_each(field, &message) {
		if (field.number < count)
			values[field.number] = field.value;
	}
	return !message.failed;
}
