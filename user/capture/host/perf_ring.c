#include "capture/host/perf_ring.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/memory.h"

int perf_event_open_at(const struct perf_event_attr *attr, struct event_place place)
{
	struct perf_event_attr sized = *attr;

	sized.size = sizeof(sized);
	return (int)syscall(SYS_perf_event_open, &sized, place.pid, place.cpu, place.group_fd,
			    PERF_FLAG_FD_CLOEXEC | (place.is_cgroup ? PERF_FLAG_PID_CGROUP : 0));
}

bool perf_ring_init(struct perf_ring *ring, int fd, size_t size)
{
	void *page = mmap(NULL, getpagesize() + size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	*ring = (struct perf_ring){ page == MAP_FAILED ? NULL : page, size };
	return ring->page;
}

void perf_ring_deinit(struct perf_ring *ring)
{
	if (ring->page)
		munmap(TAKE(ring->page), getpagesize() + ring->size);
}

size_t perf_ring_used(const struct perf_ring *ring)
{
	return __atomic_load_n(&ring->page->data_head, __ATOMIC_ACQUIRE) - ring->page->data_tail;
}

void perf_ring_read(struct perf_ring *ring, perf_record_visitor *visit, void *context)
{
	const uint8_t *data = (const uint8_t *)ring->page + getpagesize();
	uint64_t tail = ring->page->data_tail;
	uint64_t head = tail + perf_ring_used(ring);
	uint8_t record[UINT16_MAX];
	struct perf_event_header header;

	for (; tail < head; tail += header.size) {
		size_t start = tail % ring->size;

		/* Records are 8-byte aligned, so a header never wraps. */
		memcpy(&header, data + start, sizeof(header));

		size_t before_wrap = MIN(header.size, ring->size - start);

		memcpy(record, data + start, before_wrap);
		memcpy(record + before_wrap, data, header.size - before_wrap);
		visit(context, header, cursor_at(cursor_over(record, header.size), sizeof(header)));
	}
	__atomic_store_n(&ring->page->data_tail, tail, __ATOMIC_RELEASE);
}
