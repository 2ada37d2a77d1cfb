/* Opening a perf event, and reading the records in its ring. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"

/* Returns a descriptor, or -1 with errno set. */
int perf_event_open(const struct perf_event_attr *attr, int pid, int cpu, int group_fd);

struct perf_ring {
	struct perf_event_mmap_page *page;
	size_t size; /* of the records' part */
};

/* `size` is a power of two, and at least a page. */
bool perf_ring_init(struct perf_ring *ring, int fd, size_t size);
void perf_ring_deinit(struct perf_ring *ring);

size_t perf_ring_used(const struct perf_ring *ring);

typedef void perf_record_visitor(void *context, struct perf_event_header header,
				 struct cursor body);

/* Takes all that the ring holds now. */
void perf_ring_read(struct perf_ring *ring, perf_record_visitor *visit, void *context);
