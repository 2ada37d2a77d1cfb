#include "capture/maps/map_view.h"

#include <sys/mman.h>

struct map_view map_view_open(const struct bpf_map *map, size_t offset, size_t size, bool writable)
{
	size_t slack = offset % getpagesize();
	struct map_view window = { .size = slack + MAX(size, 1) };

	window.base = mmap(NULL, window.size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
			   bpf_map__fd(map), (off_t)(offset - slack));
	if (window.base != MAP_FAILED)
		window.bytes = (char *)window.base + slack;
	return window;
}

void map_view_close(struct map_view *window)
{
	if (window->bytes)
		munmap(window->base, window->size);
}
