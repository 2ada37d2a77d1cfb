#include "capture/maps/map_sizes.h"

#include "base/files.h"
#include "base/text.h"

#define MEGABYTE (1U << 20)
#define DEPARTING_CAPACITY 2048
#define WAITER_CAPACITY 65536
/* Its own, and at worst one for its user callers and one for its kernel callers. */
#define SLOTS_PER_STACK 4
/* What a hash map adds to each value. */
#define ELEMENT_BYTES 80
#define MOST_HALVINGS 4
#define USUAL_STACKS 16384U
/* An unwind table takes about an eighth of its code's size. This allows twice that. */
#define CODE_BYTES_PER_TABLE_BYTE 4

struct sizes {
	uint32_t processes;
	uint32_t snapshot_chunks;
	uint32_t table_bytes;
	uint32_t ring_bytes;
	uint32_t stacks;
	uint32_t frames;
	uint32_t slots;
	uint32_t waiters;
};

/* Stack copies wait here while the loader compiles a table. */
static uint32_t ring_size(const struct sampler_options *options)
{
	bool is_slow = options->rate && options->rate < SLOW_RATE;
	uint32_t size = (options->method == UNWIND_COPY ? 16 : is_slow ? 4 : 8) * MEGABYTE;
	long wanted = sysconf(_SC_NPROCESSORS_ONLN) * MEGABYTE / (is_slow ? 8 : 1);

	while (size < wanted && size < 64 * MEGABYTE)
		size *= 2;
	return size;
}

/* A loader is woken at half full, so room for a second's samples gives it half a second. */
static uint32_t stack_count(const struct sampler_options *options)
{
	double wanted = options->rate * (double)sysconf(_SC_NPROCESSORS_ONLN);
	uint32_t count = options->rate && !options->is_unattended ? USUAL_STACKS / 2 : USUAL_STACKS;

	while (count < wanted && count < 4 * USUAL_STACKS)
		count *= 2;
	return count;
}

static void add_code_size(void *sum, const struct mapped_region *region)
{
	*(uint64_t *)sum += region->inode ? region->end - region->start : 0;
}

/* The code of a running target is known. Its children's, or a command's, is a guess. */
static uint32_t table_size(const struct sampler_options *options, const struct target *target)
{
	uint64_t code = 0;

	if (options->method != UNWIND_TABLES && options->method != UNWIND_BRANCHES)
		return MEGABYTE;
	if (!target->pids.count)
		return 24 * MEGABYTE;
	if (target->launch || options->is_unattended)
		return 12 * MEGABYTE;
	vector_for_each(pid, &target->pids)
		procfs_read_code(*pid, add_code_size, &code);
	return roundup(MIN(4UL * MEGABYTE + code / CODE_BYTES_PER_TABLE_BYTE, 48UL * MEGABYTE),
		       MEGABYTE);
}

static struct sizes sizes_for(const struct sampler_options *options, const struct target *target,
			      unsigned int halvings)
{
	bool is_wide = !target->pids.count;
	uint32_t stacks = stack_count(options) >> halvings;
	struct sizes sizes = {
		.processes = 32768 >> halvings,
		.snapshot_chunks = (is_wide ? 8192 : 4096) >> halvings,
		.table_bytes = MAX(table_size(options, target) >> halvings, MEGABYTE),
		.ring_bytes = MAX(ring_size(options) >> halvings, MEGABYTE),
		.stacks = options->stack_capacity ?: stacks,
		.frames = options->frame_capacity ?:
				  MIN(stacks * FRAMES_PER_STACK, LARGEST_FRAME_CAPACITY),
		.slots = 1,
		/* These take memory only when used. */
		.waiters = options->map_budget ? options->map_budget / 4 / sizeof(struct waiter) :
						 WAITER_CAPACITY,
	};

	while (sizes.slots < SLOTS_PER_STACK * sizes.stacks)
		sizes.slots *= 2;
	sizes.waiters = options->waits ? MIN(sizes.waiters, WAITER_CAPACITY) : 1;
	return sizes;
}

/* The loader maps the ring, and that counts as its memory too. */
static uint64_t bytes_of(const struct sizes *sizes)
{
	return sizes->processes * (sizeof(struct process_state) + ELEMENT_BYTES) +
	       sizes->snapshot_chunks * (sizeof(struct snapshot_chunk) + ELEMENT_BYTES) +
	       sizes->waiters * (sizeof(struct waiter) + ELEMENT_BYTES) + sizes->table_bytes +
	       2UL * sizes->ring_bytes +
	       2 * (sizes->stacks * sizeof(struct stack_record) + sizes->frames * sizeof(__u64) +
		    sizes->slots * sizeof(struct stack_slot));
}

void map_sizes_choose(struct sampler *sampler, const struct sampler_options *options,
		      const struct target *target)
{
	const struct stacks_bpf *bpf = sampler->bpf;
	unsigned int halvings = 0;
	struct sizes sizes;

	do
		sizes = sizes_for(options, target, halvings++);
	while (options->map_budget && bytes_of(&sizes) > options->map_budget &&
	       halvings <= MOST_HALVINGS);
	sampler->settings.stack_capacity = sizes.stacks;
	sampler->settings.frame_capacity = sizes.frames;
	sampler->settings.slot_count = sizes.slots;
	bpf_map__set_max_entries(bpf->maps.processes, sizes.processes);
	bpf_map__set_max_entries(bpf->maps.departing, DEPARTING_CAPACITY);
	bpf_map__set_max_entries(bpf->maps.target_threads, target->options->tids.count + 1);
	bpf_map__set_max_entries(bpf->maps.snapshots, sizes.snapshot_chunks);
	bpf_map__set_max_entries(bpf->maps.tables, sizes.table_bytes / sizeof(union unwind_unit));
	bpf_map__set_max_entries(bpf->maps.messages, sizes.ring_bytes);
	bpf_map__set_max_entries(bpf->maps.slots, 2 * sizes.slots);
	bpf_map__set_max_entries(bpf->maps.records, 2 * sizes.stacks);
	bpf_map__set_max_entries(bpf->maps.counter_sums,
				 options->counter_count ? 2 * sizes.stacks : 2);
	bpf_map__set_value_size(bpf->maps.frame_stores,
				FRAME_STORE_WORDS(sizes.frames) * sizeof(__u64));
	bpf_map__set_max_entries(bpf->maps.samples, sampler->cpu_slot_count);
	bpf_map__set_max_entries(bpf->maps.counters, sampler->cpu_slot_count);
	bpf_map__set_max_entries(bpf->maps.counter_events, sampler->cpu_slot_count * MOST_COUNTERS);
	bpf_map__set_max_entries(bpf->maps.waiters, sizes.waiters);
}

uint64_t map_sizes_total(const struct sampler *sampler)
{
	struct bpf_map *map;
	uint64_t total = 0;

	bpf_object__for_each_map(map, sampler->bpf->obj)
	{
		AUTO_FREE char *facts = file_read_text("/proc/self/fdinfo/%d", bpf_map__fd(map));

		total += text_number_after(facts, "\nmemlock:");
	}
	return total;
}
