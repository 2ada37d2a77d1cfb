#include "capture/drain.h"

/* These are keys of --stats, and docs/recording.md explains each. */
static const char *const loss_reasons[LOSS_REASON_COUNT] = {
	[LOST_STACKS_FULL] = "stack_map_full",
	[LOST_FRAMES_FULL] = "frame_store_full",
};

bool drain_is_due(const struct drain *drain)
{
	const struct sampler *sampler = drain->sampler;
	struct generation_usage usage = sampler->bpf->bss->usage[sampler->bpf->bss->generation % 2];

	return usage.frames > sampler->settings.frame_capacity / 2 ||
	       usage.stacks > sampler->settings.stack_capacity / 2;
}

static struct raw_frames frames_of(const __u64 *frames, struct stored_stack stack)
{
	return (struct raw_frames){ stack.leaf, frames + stack.callers.first, stack.callers.count };
}

static void collect(struct collector *collector, const struct stack_slot *slot,
		    const struct stack_record *records, const __u64 *frames)
{
	const struct stack_record *record = &records[slot->record];

	collector_add_sample(collector,
			     &(struct raw_sample){ .origin = &record->origin,
						   .user = frames_of(frames, record->user),
						   .kernel = frames_of(frames, record->kernel),
						   .status = record->status,
						   .count = slot->samples,
						   .weight = slot->weight });
}

/* The first `used` bytes of a generation's half of a map. */
static struct map_window open_half(const struct bpf_map *map, uint32_t side, size_t used)
{
	size_t half = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map) / 2;

	return map_window_open(map, side * half, MIN(used, half), true);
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

	struct generation_usage used = bpf->bss->usage[side];
	AUTO_WINDOW slots = open_half(bpf->maps.slots, side, SIZE_MAX);
	AUTO_WINDOW records =
		open_half(bpf->maps.records, side, used.stacks * sizeof(struct stack_record));
	AUTO_WINDOW frames = open_half(bpf->maps.frame_stores, side, used.frames * sizeof(__u64));
	struct stack_slot *slot = slots.bytes;

	if (!slots.bytes || !records.bytes || !frames.bytes)
		return error_create("cannot read a BPF map: %m");
	for (uint32_t i = 0; i < drain->sampler->settings.slot_count; i++, slot++) {
		if (slot->samples)
			collect(collector, slot, records.bytes, frames.bytes);
		if (slot->key)
			*slot = (struct stack_slot){};
	}
	bpf->bss->usage[side] = (struct generation_usage){};
	report_losses(drain, collector_profile(collector));
	return NULL;
}
