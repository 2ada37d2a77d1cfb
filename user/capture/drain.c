#include "capture/drain.h"

#include <errno.h>

#define BATCH_SIZE 256

/* These are keys of --stats, and docs/recording.md explains each. */
static const char *const loss_reasons[LOSS_REASON_COUNT] = {
	[LOST_STACKS_FULL] = "stack_map_full",
	[LOST_FRAMES_FULL] = "frame_store_full",
	[LOST_MAP_BUSY] = "map_busy",
};

bool drain_is_due(const struct drain *drain)
{
	const struct sampler *sampler = drain->sampler;
	struct generation_usage usage = sampler->bpf->bss->usage[sampler->bpf->bss->generation % 2];

	return usage.frames > sampler->settings.frame_capacity / 2 ||
	       usage.stacks > sampler->settings.stack_capacity / 2;
}

struct reading {
	struct collector *collector; /* NULL to drop the entries */
	const __u64 *frames;
};

static struct raw_frames frames_of(const struct reading *reading, struct stored_stack stack)
{
	return (struct raw_frames){ stack.leaf, reading->frames + stack.callers.first,
				    stack.callers.count };
}

static void collect(const struct reading *reading, const struct stack_count *count)
{
	collector_add_sample(reading->collector,
			     &(struct raw_sample){ .origin = &count->origin,
						   .user = frames_of(reading, count->user),
						   .kernel = frames_of(reading, count->kernel),
						   .status = count->status,
						   .count = count->samples,
						   .weight = count->weight });
}

static struct error *empty_map(const struct bpf_map *map, const struct reading *reading)
{
	uint64_t keys[BATCH_SIZE];
	struct stack_count values[BATCH_SIZE];
	uint32_t position;

	for (void *from = NULL;; from = &position) {
		uint32_t count = BATCH_SIZE;
		int result = bpf_map_lookup_and_delete_batch(bpf_map__fd(map), from, &position,
							     keys, values, &count, NULL);

		if (result && result != -ENOENT)
			return error_create("cannot read a BPF map: %m");
		for (uint32_t i = 0; reading->collector && i < count; i++)
			collect(reading, &values[i]);
		if (result)
			return NULL;
	}
}

static void report_losses(struct drain *drain, struct profile *profile)
{
	for (int reason = 0; reason < LOSS_REASON_COUNT; reason++) {
		uint64_t total = 0;

		for (unsigned int cpu = 0; cpu < drain->sampler->cpu_count; cpu++)
			total += drain->sampler->counters[cpu].lost[reason];
		if (total > drain->lost[reason])
			profile_add_loss(profile, loss_reasons[reason],
					 total - drain->lost[reason]);
		drain->lost[reason] = total;
	}
}

struct error *drain_run(struct drain *drain, struct collector *collector)
{
	struct stacks_bpf *bpf = drain->sampler->bpf;
	uint32_t side = __atomic_fetch_add(&bpf->bss->generation, 1, __ATOMIC_SEQ_CST) % 2;

	sampler_wait_for_samples(drain->sampler);

	size_t frame_count = MIN(bpf->bss->usage[side].frames, FRAME_STORE_CAPACITY);
	CLEANUP(map_window_close)
	struct map_window store = map_window_open(
		bpf->maps.frame_stores, side * sizeof(struct frame_store), frame_count * 8, false);

	if (!store.bytes)
		return error_create("cannot read a BPF map: %m");
	TRY(empty_map(side ? bpf->maps.counts_odd : bpf->maps.counts_even,
		      &(struct reading){ collector, store.bytes }));
	TRY(empty_map(side ? bpf->maps.callers_odd : bpf->maps.callers_even, &(struct reading){}));
	bpf->bss->usage[side] = (struct generation_usage){};
	report_losses(drain, collector_profile(collector));
	return NULL;
}
