/* Opens a perf event, and reads the records in its ring buffer. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"

/* The arguments of perf_event_open(2) that say whom to watch, where, and in which group. */
struct event_place {
	int pid;
	int cpu;
	int group_fd;
	bool is_cgroup; /* `pid` is a descriptor of a cgroup's directory */
};

/* Sets `attr->size` in a copy. Returns a close-on-exec descriptor, or -1 with errno set. */
int perf_event_open_at(const struct perf_event_attr *attr, struct event_place place);

/* The same for a task or a CPU. */
static inline int perf_event_open(const struct perf_event_attr *attr, int pid, int cpu,
				  int group_fd)
{
	return perf_event_open_at(attr, (struct event_place){ pid, cpu, group_fd, false });
}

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
