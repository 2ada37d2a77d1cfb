/* Part of an array map, mapped only while it is needed, since it counts as our memory. */
#pragma once

#include <bpf/libbpf.h>

#include "base/memory.h"

struct map_view {
	void *bytes; /* NULL on failure */
	void *base;
	size_t size;
};

struct map_view map_view_open(const struct bpf_map *map, size_t offset, size_t size, bool writable);
void map_view_close(struct map_view *window);
#define AUTO_MAP_VIEW CLEANUP(map_view_close) struct map_view
