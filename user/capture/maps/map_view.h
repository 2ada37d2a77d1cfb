/* Part of an array map, mapped only while it is needed, since it counts as our memory. */
#pragma once

#include "capture/maps/object_set.h"

struct map_view {
	void *bytes; /* NULL on failure */
	void *base;
	size_t size;
};

struct map_view map_view_open(struct kernel_object map, size_t offset, size_t size, bool writable);
/* All of it. */
struct map_view map_view_of(struct kernel_object map, bool writable);
void map_view_close(struct map_view *view);
#define AUTO_MAP_VIEW CLEANUP(map_view_close) struct map_view
