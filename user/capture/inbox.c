#include "capture/inbox.h"

#include <errno.h>

#include "base/clock.h"
#include "capture/copy_path.h"
#include "capture/refusal.h"

/* Layouts are published between turns, and only they can stem a flood of copies. */
#define TURN_LENGTH (2 * MILLISECOND)

static void apply_event(struct inbox *inbox, const struct side_event *event)
{
	if (event->kind == SIDE_KERNEL_CODE) {
		collector_add_kernel_code(inbox->collector, &event->region);
	} else if (event->kind == SIDE_THROTTLE) {
		const struct process *process =
			hash_map_get(&inbox->tracker->processes, event->pid);

		if (process && process->is_watched)
			inbox->throttled_ns += event->paused_ns;
	} else {
		tracker_apply(inbox->tracker, event);
	}
}

static void advance(struct inbox *inbox, uint64_t time_ns)
{
	struct tracker *tracker = inbox->tracker;

	for (const struct side_event *event; (event = side_band_next(tracker->band, time_ns));)
		apply_event(inbox, event);
	if (side_band_take_loss(tracker->band))
		tracker_forget_all(tracker);
	tracker->now_ns = MAX(tracker->now_ns, time_ns);
}

static int handle_message(void *context, void *bytes, size_t size)
{
	struct inbox *inbox = context;
	const struct message *message = bytes;

	advance(inbox, message->time_ns);
	if (message->kind == MESSAGE_NEW_CGROUP) {
		cgroup_names_find(inbox->cgroups, message->start);
	} else if (message->kind == MESSAGE_UNMAPPED) {
		tracker_unmap(inbox->tracker, message->pid, message->start, message->end);
	} else if (message->kind == MESSAGE_STACK_COPY) {
		copy_path_finish(bytes, size, inbox);
		inbox->copied++;
	} else if (message->kind == MESSAGE_WAITED) {
		waits_count(&inbox->waits, bytes, inbox->collector);
	}
	return clock_now() < inbox->turn_ends_ns ? 0 : -EAGAIN;
}

struct error *inbox_open(struct inbox *inbox)
{
	const struct bpf_map *map = inbox->tracker->layouts.sampler->bpf->maps.messages;

	inbox->ring = ring_buffer__new(bpf_map__fd(map), handle_message, inbox, NULL);
	inbox->consumed = map_window_open(map, 0, sizeof(uint64_t), false);
	inbox->produced = map_window_open(map, getpagesize(), sizeof(uint64_t), false);
	if (!inbox->ring || !inbox->consumed.bytes || !inbox->produced.bytes)
		return refusal_explain("map the BPF ring buffer");
	return NULL;
}

void inbox_deinit(struct inbox *inbox)
{
	waits_deinit(&inbox->waits);
	ring_buffer__free(inbox->ring);
	map_window_close(&inbox->consumed);
	map_window_close(&inbox->produced);
}

int inbox_fd(const struct inbox *inbox)
{
	return ring_buffer__epoll_fd(inbox->ring);
}

/* libbpf stops at a message that is still being written, and does not say so. */
static bool ring_is_empty(const struct inbox *inbox)
{
	return __atomic_load_n((uint64_t *)inbox->produced.bytes, __ATOMIC_ACQUIRE) ==
	       *(uint64_t *)inbox->consumed.bytes;
}

bool inbox_handle(struct inbox *inbox)
{
	inbox->turn_ends_ns = clock_now() + TURN_LENGTH;
	side_band_fetch(inbox->tracker->band);
	ring_buffer__consume(inbox->ring);

	uint64_t now = clock_now();
	bool caught_up = ring_is_empty(inbox);

	if (caught_up)
		advance(inbox, now);
	tracker_publish(inbox->tracker);
	return caught_up;
}
