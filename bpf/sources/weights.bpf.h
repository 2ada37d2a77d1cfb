/*
 * What an overflow of the timer source's event weighs.
 *
 * Every Nth page fault of a program that faults in a pattern is always the same few faults, and the
 * kernel's frequency mode chooses N from the last gap, so that one sample may weigh as much as a
 * thousand others. So a software event overflows each time, and we draw the samples: the events are
 * cut into blocks, and one of each block, at random, stands for it. A block's size is settled
 * before it begins, so each event has exactly its due chance. Sizes follow the mean pace of many
 * blocks and all CPUs, which keeps the weights nearly equal.
 */
#pragma once

#include "common/common.bpf.h"

#define PACE_ONE_PERIOD 256ULL
/* Older blocks fade out of the pace. */
#define PACE_MEMORY (128 * PACE_ONE_PERIOD)
/* In periods. A block that lasts longer holds a pause, which says nothing of the pace. */
#define LONGEST_BLOCK 4

static __always_inline __u64 weigh_by_clock(struct timer_state *timer)
{
	__u64 cut = timer->cut.length_ns;

	if (!cut)
		return timer->period;
	timer->cut.length_ns = 0;
	return timer->period + (bpf_ktime_get_ns() < timer->cut.expires_ns ? cut : 0);
}

/* Must see every overflow. While an event replaces a pinned one, both fire. */
static __always_inline __u64 weigh_by_counter(struct bpf_perf_event_data *context,
					      struct timer_state *timer)
{
	struct perf_event *event = BPF_CORE_READ((struct bpf_perf_event_data_kern *)context, event);
	__u64 id = BPF_CORE_READ(event, id), count;

	bpf_core_read(&count, sizeof(count), &event->count);

	__u64 weight = id == timer->last.event_id ? count - timer->last.count : 0;

	timer->last.event_id = id;
	timer->last.count = count;
	return weight ?: context->sample_period;
}

/* CPUs race for the pace. That can only make one size a poorer guess. */
static __always_inline __u64 next_timed_size(struct timer_state *timer)
{
	__u64 now = bpf_ktime_get_ns(), period = timer->period ?: 1, size = timer->block.size;
	__u64 lasted = LESSER(now - timer->block.began_ns, LESSER(size, LONGEST_BLOCK) * period);
	struct block_pace pace = { shared.pace.events + size,
				   shared.pace.time + lasted * PACE_ONE_PERIOD / period };

	if (pace.time > PACE_MEMORY)
		pace = (struct block_pace){ pace.events / 2, pace.time / 2 };
	shared.pace = pace;
	timer->block.began_ns = now;
	/* With one period added, the first sizes double, and do not leap. */
	pace.time += PACE_ONE_PERIOD;
	return (pace.events * PACE_ONE_PERIOD + pace.time / 2) / pace.time;
}

/* 0 for an event that is not to be sampled. */
static __always_inline __u64 weigh_by_block(struct timer_state *timer)
{
	if (!timer->block.left) {
		__u64 size = settings.weighing == WEIGH_BY_TIMED_BLOCK ? next_timed_size(timer) :
									 timer->period;
		__u64 random = (__u64)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();

		timer->block.size = timer->block.left = size ?: 1;
		timer->block.chosen = random % timer->block.size;
	}
	return --timer->block.left == timer->block.chosen ? timer->block.size : 0;
}

/* For an overflow in a target. 0 if it is not to be sampled. */
static __always_inline __u64 weigh_overflow(struct bpf_perf_event_data *context,
					    struct timer_state *timer)
{
	if (settings.weighing == WEIGH_BY_BLOCK || settings.weighing == WEIGH_BY_TIMED_BLOCK)
		return weigh_by_block(timer);
	return settings.weighing == WEIGH_BY_CLOCK ? weigh_by_clock(timer) : context->sample_period;
}
