/*
 * A user frame is recorded as a location: a file's id and an offset in it. So a later mapping at
 * the same address cannot rename it. Code with no file has an id of its own in each process.
 */
#pragma once

#include <linux/types.h>

#define LOCATION_OFFSET_BITS 40
#define LOCATION_OFFSET_MASK ((1ULL << LOCATION_OFFSET_BITS) - 1)
/* With no loader running, new code is recorded by its address, under this mark. */
#define LOCATION_IS_ADDRESS (1ULL << 62)
