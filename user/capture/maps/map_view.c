#include "capture/maps/map_view.h"

#include <sys/mman.h>
#include <sys/param.h>

struct map_view map_view_open(struct kernel_object map, size_t offset, size_t size, bool writable)
{
	size_t slack = offset % getpagesize();
	struct map_view view = { .size = slack + MAX(size, 1) };

	view.base = mmap(NULL, view.size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
			 map.fd, (off_t)(offset - slack));
	if (view.base != MAP_FAILED)
		view.bytes = (char *)view.base + slack;
	return view;
}

struct map_view map_view_of(struct kernel_object map, bool writable)
{
	return map_view_open(map, 0, (size_t)map.entries * map.value_size, writable);
}

void map_view_close(struct map_view *view)
{
	if (view->bytes)
		munmap(view->base, view->size);
}
