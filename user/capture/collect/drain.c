#include "capture/collect/drain.h"

/* These are keys of --stats, and docs/reference/recording.md explains each. */
static const char *const loss_reasons[LOSS_REASON_COUNT] = {
	[LOST_STACKS_FULL] = "stack_map_full",
	[LOST_FRAMES_FULL] = "frame_store_full",
};

/* One generation's half of each map. */
struct half {
	struct map_view slots, records, sums, frames;
};

#define AUTO_HALF CLEANUP(half_close) struct half

static struct map_view open_window(const struct bpf_map *map, uint32_t side)
{
	size_t size = (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map) / 2;

	return map_view_open(map, side * size, size, true);
}

static struct error *half_open(struct half *half, const struct sampler *sampler, uint32_t side)
{
	const struct stacks_bpf *bpf = sampler->bpf;

	*half = (struct half){ open_window(bpf->maps.slots, side),
			       open_window(bpf->maps.records, side),
			       open_window(bpf->maps.counter_sums, side),
			       open_window(bpf->maps.frame_stores, side) };
	if (!half->slots.bytes || !half->records.bytes || !half->sums.bytes || !half->frames.bytes)
		return error_create("cannot read a BPF map: %m");
	return NULL;
}

static void half_close(struct half *half)
{
	map_view_close(&half->slots);
	map_view_close(&half->records);
	map_view_close(&half->sums);
	map_view_close(&half->frames);
}

static uint32_t side_in_use(const struct drain *drain)
{
	return drain->sampler->state->generation % 2;
}

static bool is_empty(const struct drain *drain, uint32_t side)
{
	struct generation_usage usage = drain->sampler->state->usage[side];

	return !usage.stacks && !usage.frames;
}

void drain_deinit(struct drain *drain)
{
	vector_deinit(&drain->receipts);
}

bool drain_is_due(const struct drain *drain)
{
	const struct sampler *sampler = drain->sampler;
	struct generation_usage usage = sampler->state->usage[side_in_use(drain)];

	return usage.frames > sampler->settings.frame_capacity / 2 ||
	       usage.stacks > sampler->settings.stack_capacity / 2;
}

static struct raw_frames frames_of(const struct half *half, struct stored_stack stack)
{
	return (struct raw_frames){ stack.leaf, (__u64 *)half->frames.bytes + stack.callers.first,
				    stack.callers.count };
}

static struct counter_sums *sums_of(const struct half *half, const struct stack_slot *slot)
{
	return (struct counter_sums *)half->sums.bytes + slot->record - 1;
}

static void collect(struct collector *collector, const struct half *half,
		    const struct stack_slot *slot, const struct drain_receipt *receipt)
{
	const struct stack_record *record =
		(struct stack_record *)half->records.bytes + slot->record - 1;

	collector_add_sample(collector, &(struct raw_sample){
						.origin = &record->origin,
						.user = frames_of(half, record->user),
						.kernel = frames_of(half, record->kernel),
						.status = record->status,
						.activity = record->activity,
						.born_ns = record->born_ns,
						.count = receipt->samples,
						.weight = receipt->weight,
						.counters = receipt->sums.values,
					});
}

static struct error *read_side(struct drain *drain, uint32_t side, struct collector *collector)
{
	const struct sampler_settings *settings = &drain->sampler->settings;
	AUTO_HALF half = {};

	if (is_empty(drain, side))
		return NULL;
	TRY(half_open(&half, drain->sampler, side));
	for (uint32_t i = 0; i < settings->slot_count; i++) {
		const struct stack_slot *slot = (struct stack_slot *)half.slots.bytes + i;
		uint64_t samples = __atomic_load_n(&slot->samples, __ATOMIC_ACQUIRE);

		if (!samples)
			continue;

		struct drain_receipt receipt = { i, samples, slot->weight, {} };

		if (settings->counter_count)
			receipt.sums = *sums_of(&half, slot);
		collect(collector, &half, slot, &receipt);
		if (side == side_in_use(drain))
			vector_push(&drain->receipts, receipt);
	}
	return NULL;
}

static void read_losses(struct drain *drain, struct collector *collector)
{
	struct cpu_state totals = sampler_totals(drain->sampler);

	for (int reason = 0; reason < LOSS_REASON_COUNT; reason++) {
		drain->lost[reason] = totals.lost[reason];
		if (loss_reasons[reason])
			collector_add_loss(collector, loss_reasons[reason], totals.lost[reason]);
		else
			collector_add_skipped(collector, reason, totals.lost[reason]);
	}
}

struct error *drain_read(struct drain *drain, bool will_commit, struct collector *collector)
{
	bool flips = will_commit && is_empty(drain, !side_in_use(drain));

	drain->receipts.count = 0;
	if (flips) {
		__atomic_fetch_add(&drain->sampler->state->generation, 1, __ATOMIC_SEQ_CST);
		sampler_wait_for_samples(drain->sampler);
	}
	TRY(read_side(drain, !side_in_use(drain), collector));
	if (!flips)
		TRY(read_side(drain, side_in_use(drain), collector));
	read_losses(drain, collector);
	return NULL;
}

static struct error *clear_side(const struct drain *drain, uint32_t side)
{
	const struct sampler_settings *settings = &drain->sampler->settings;
	AUTO_HALF half = {};

	if (is_empty(drain, side))
		return NULL;
	TRY(half_open(&half, drain->sampler, side));
	memset(half.slots.bytes, 0, settings->slot_count * sizeof(struct stack_slot));
	if (settings->counter_count)
		memset(half.sums.bytes, 0, settings->stack_capacity * sizeof(struct counter_sums));
	drain->sampler->state->usage[side] = (struct generation_usage){};
	return NULL;
}

static void subtract(__u64 *sum, uint64_t amount)
{
	__atomic_fetch_sub(sum, amount, __ATOMIC_RELAXED);
}

/* BPF is still adding to these. */
static struct error *subtract_receipts(const struct drain *drain)
{
	AUTO_HALF half = {};

	if (drain->receipts.count)
		TRY(half_open(&half, drain->sampler, side_in_use(drain)));
	vector_for_each(receipt, &drain->receipts) {
		struct stack_slot *slot = (struct stack_slot *)half.slots.bytes + receipt->slot;

		subtract(&slot->samples, receipt->samples);
		subtract(&slot->weight, receipt->weight);
		for (uint32_t i = 0; i < drain->sampler->settings.counter_count; i++)
			subtract(&sums_of(&half, slot)->values[i], receipt->sums.values[i]);
	}
	return NULL;
}

struct error *drain_commit(struct drain *drain)
{
	TRY(subtract_receipts(drain));
	TRY(clear_side(drain, !side_in_use(drain)));
	/* Only the sum over the seats means anything, so one of them can wrap round. */
	for (int reason = 0; reason < LOSS_REASON_COUNT; reason++)
		subtract(&drain->sampler->counters[0].lost[reason], drain->lost[reason]);
	return NULL;
}
