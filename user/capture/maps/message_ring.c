#include "capture/maps/message_ring.h"

#include "base/memory.h"
#include "shared/stacks.h"

#define LARGEST_MESSAGE (sizeof(struct paged_copy) + COPY_MAX_PAGES * (size_t)COPY_PAGE_SIZE)

/* The kernel repeats the ring's start after its end, so that no message is in two pieces. */
bool message_ring_init(struct message_ring *ring, const struct bpf_map *map)
{
	size_t page = getpagesize();

	ring->fd = bpf_map__fd(map);
	ring->size = bpf_map__max_entries(map);
	ring->consumer = map_view_open(map, 0, page, true);
	ring->producer = map_view_open(map, page, page + ring->size + LARGEST_MESSAGE, false);
	return ring->consumer.bytes && ring->producer.bytes;
}

void message_ring_deinit(struct message_ring *ring)
{
	map_view_close(&ring->consumer);
	map_view_close(&ring->producer);
}

static uint64_t position_in(struct map_view window)
{
	return __atomic_load_n((uint64_t *)window.bytes, __ATOMIC_ACQUIRE);
}

bool message_ring_is_empty(const struct message_ring *ring)
{
	return position_in(ring->consumer) == position_in(ring->producer);
}

/* Our programs never discard a message, so the busy bit is the only flag in its length. */
void *message_ring_peek(const struct message_ring *ring, size_t *size)
{
	if (message_ring_is_empty(ring))
		return NULL;

	char *header = (char *)ring->producer.bytes + getpagesize() +
		       position_in(ring->consumer) % ring->size;

	*size = __atomic_load_n((uint32_t *)header, __ATOMIC_ACQUIRE);
	return *size & BPF_RINGBUF_BUSY_BIT ? NULL : header + BPF_RINGBUF_HDR_SZ;
}

void message_ring_release(const struct message_ring *ring, size_t size)
{
	uint64_t next = position_in(ring->consumer) + BPF_RINGBUF_HDR_SZ + roundup(size, 8);

	__atomic_store_n((uint64_t *)ring->consumer.bytes, next, __ATOMIC_RELEASE);
}
