/* Part of an array map, mapped only while it is needed, since it counts as our memory. */
#pragma once

#include <bpf/libbpf.h>

#include "base/memory.h"

struct map_window {
	void *bytes; /* NULL on failure */
	void *base;
	size_t size;
};

struct map_window map_window_open(const struct bpf_map *map, size_t offset, size_t size,
				  bool writable);
void map_window_close(struct map_window *window);
#define AUTO_WINDOW CLEANUP(map_window_close) struct map_window
