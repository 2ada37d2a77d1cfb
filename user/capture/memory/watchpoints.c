#include "capture/memory/watchpoints.h"

#include <linux/hw_breakpoint.h>
#include <sys/ioctl.h>

/* Enough for the load and the store of `x += n`. Each costs the thread some 13 µs. */
#define HITS_PER_POINT 2

static int open_point(const struct watchpoint *point, uint32_t tid)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = point->sees_reads ? HW_BREAKPOINT_RW : HW_BREAKPOINT_W,
		.bp_addr = point->address,
		.bp_len = HW_BREAKPOINT_LEN_8,
		.sample_period = 1,
		.sample_type = PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_CPU |
			       PERF_SAMPLE_REGS_USER,
		.sample_regs_user = watch_architecture.register_mask,
		.disabled = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
		.remove_on_exec = 1,
	};

	return perf_event_open(&attr, (int)tid, -1, -1);
}

bool watched_thread_arm(struct watched_thread *thread)
{
	struct watchpoint *first = thread->points;

	first->fd = open_point(first, thread->tid);
	if (first->fd < 0 || !perf_ring_init(&thread->ring, first->fd, getpagesize())) {
		cleanup_close(&first->fd);
		return false;
	}
	for (struct watchpoint *point = first + 1; point < first + WATCHPOINTS_PER_THREAD;
	     point++) {
		point->fd = open_point(point, thread->tid);
		if (point->fd >= 0)
			ioctl(point->fd, PERF_EVENT_IOC_SET_OUTPUT, first->fd);
	}
	for (struct watchpoint *point = first; point < first + WATCHPOINTS_PER_THREAD; point++) {
		if (point->fd >= 0 && !ioctl(point->fd, PERF_EVENT_IOC_ID, &point->id))
			ioctl(point->fd, PERF_EVENT_IOC_REFRESH, HITS_PER_POINT);
	}
	return true;
}

struct hit_reader {
	const struct watched_thread *thread;
	watch_hits *hits;
};

static void read_hit(void *context, struct perf_event_header header, struct cursor body)
{
	const struct hit_reader *reader = context;
	uint64_t id = cursor_u64(&body);
	struct watch_hit hit = { .state.pc = cursor_u64(&body) };

	hit.cpu = (uint32_t)cursor_u64(&body);
	if (header.type != PERF_RECORD_SAMPLE || cursor_u64(&body) != PERF_SAMPLE_REGS_ABI_64)
		return;
	for (size_t i = 0; i < UNWIND_SAMPLED_COUNT; i++)
		hit.state.registers[watch_architecture.dwarf_numbers[i]] = cursor_u64(&body);
	for (size_t i = 0; !body.failed && i < WATCHPOINTS_PER_THREAD; i++) {
		hit.point = reader->thread->points[i];
		if (hit.point.fd >= 0 && hit.point.id == id)
			vector_push(reader->hits, hit);
	}
}

void watched_thread_disarm(struct watched_thread *thread, watch_hits *hits)
{
	perf_ring_read(&thread->ring, read_hit, &(struct hit_reader){ thread, hits });
	perf_ring_deinit(&thread->ring);
	for (size_t i = 0; i < WATCHPOINTS_PER_THREAD; i++)
		cleanup_close(&thread->points[i].fd);
}
