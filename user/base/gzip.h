/* gzip, in memory. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"
#include "base/vector.h"

typedef VECTOR(uint8_t) byte_vector;

bool gzip_has_magic(struct cursor bytes);

/* Appends every member's content. Stops early at more than `limit` bytes, or at a bomb. */
struct error *gzip_unpack(struct cursor packed, size_t limit, byte_vector *plain);

/* A stream whose bytes reach `target` packed. Closing it ends the member; `target` stays open. */
FILE *gzip_open_writer(FILE *target);
