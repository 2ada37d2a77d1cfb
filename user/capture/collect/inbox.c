#include "capture/collect/inbox.h"

#include "base/clock.h"
#include "capture/collect/copy_path.h"
#include "capture/host/kernel_error.h"

/* Layouts are published between turns, and only they can stem a flood of copies. */
#define TURN_LENGTH (2 * MILLISECOND)
/* A process that has started or mapped something will probably soon map more. */
#define ATTENTION_SPAN (250 * MILLISECOND)
/* Short enough that a side band's ring does not fill. */
#define REST_LENGTH (20 * MILLISECOND)

static bool is_watched(const struct inbox *inbox, uint32_t pid)
{
	const struct process *process = hash_map_get(&inbox->tracker->processes, pid);

	return process && process->is_watched;
}

static void apply_event(struct inbox *inbox, const struct side_event *event)
{
	if (event->kind == SIDE_KERNEL_CODE) {
		collector_add_kernel_code(inbox->collector, &event->region);
	} else if (event->kind == SIDE_THROTTLE) {
		if (is_watched(inbox, event->pid))
			inbox->throttled_ns += event->paused_ns;
	} else if (event->kind == SIDE_DROP) {
		if (is_watched(inbox, event->pid))
			collector_add_loss(inbox->collector, "dropped_by_pmu", event->dropped);
	} else {
		tracker_apply(inbox->tracker, event);
		if (is_watched(inbox, event->pid))
			inbox->attends_until_ns = event->time_ns + ATTENTION_SPAN;
		if (event->time_ns > inbox->attends_until_ns)
			inbox->band_rests_until_ns = event->time_ns + REST_LENGTH;
		else
			inbox->band_rests_until_ns = 0;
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

static void handle_message(struct inbox *inbox, void *bytes, size_t size)
{
	const struct message *message = bytes;

	advance(inbox, message->time_ns);
	if (message->kind == MESSAGE_NEW_CGROUP) {
		cgroup_names_find(inbox->cgroups, message->start);
	} else if (message->kind == MESSAGE_UNMAPPED) {
		/* /proc has told us more since, and the report of what was mapped there is lost. */
		if (message->time_ns >= inbox->tracker->blind_until_ns)
			tracker_unmap(inbox->tracker, message->pid, message->start, message->end);
	} else if (message->kind == MESSAGE_STACK_COPY) {
		copy_path_finish(bytes, size, inbox);
		inbox->copied++;
	} else if (message->kind == MESSAGE_WAITED) {
		waits_count(&inbox->waits, bytes, inbox->collector);
	}
}

struct error *inbox_open(struct inbox *inbox)
{
	const struct bpf_map *map = inbox->tracker->snapshots.sampler->bpf->maps.messages;

	return message_ring_init(&inbox->ring, map) ?
		       NULL :
		       kernel_error_explain("map the BPF ring buffer");
}

void inbox_deinit(struct inbox *inbox)
{
	waits_deinit(&inbox->waits);
	message_ring_deinit(&inbox->ring);
}

bool inbox_handle(struct inbox *inbox)
{
	uint64_t turn_ends_ns = clock_now() + TURN_LENGTH;
	void *message;
	size_t size;

	side_band_fetch(inbox->tracker->band);
	while ((message = message_ring_peek(&inbox->ring, &size))) {
		handle_message(inbox, message, size);
		message_ring_release(&inbox->ring, size);
		if (clock_now() >= turn_ends_ns)
			break;
	}

	uint64_t now = clock_now();
	bool caught_up = message_ring_is_empty(&inbox->ring);

	if (caught_up)
		advance(inbox, now);
	tracker_publish(inbox->tracker);
	return caught_up;
}
