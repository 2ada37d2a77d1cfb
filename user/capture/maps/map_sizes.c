#include "capture/maps/map_sizes.h"

#include <sys/param.h>

#include "shared/known_files.h"
#include "shared/mapping_snapshot.h"
#include "shared/sums.h"

#define MEGABYTE (1U << 20)
/* Its own, and at worst one for its user callers and one for its kernel callers. */
#define SLOTS_PER_STACK 4
/* What a hash map adds to each value. */
#define ELEMENT_BYTES 80
#define MOST_HALVINGS 4
#define USUAL_STACKS 16384U
/* An unwind table takes about an eighth of its code's size. This allows twice that. */
#define CODE_BYTES_PER_TABLE_BYTE 4
#define MOST_TABLE_GROWTH (256 * MEGABYTE)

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
	if (target->launch)
		return 4 * MEGABYTE;
	if (options->is_unattended)
		return 12 * MEGABYTE;
	vector_for_each(pid, &target->pids)
		procfs_read_code(*pid, add_code_size, &code);
	return roundup(MIN(4UL * MEGABYTE + code / CODE_BYTES_PER_TABLE_BYTE, 48UL * MEGABYTE),
		       MEGABYTE);
}

static struct map_sizes sizes_for(const struct sampler_options *options,
				  const struct target *target, uint32_t table_bytes,
				  unsigned int halvings)
{
	bool is_wide = !target->pids.count;
	uint32_t stacks = stack_count(options) >> halvings;
	struct map_sizes sizes = {
		.processes = 32768 >> halvings,
		.snapshot_chunks = (is_wide ? 8192 : 4096) >> halvings,
		.known_files = 2048 >> halvings,
		.table_bytes = MAX(table_bytes >> halvings, MEGABYTE),
		.ring_bytes = MAX(ring_size(options) >> halvings, MEGABYTE),
		.stacks = options->stack_capacity ?: stacks,
		.frames = options->frame_capacity ?:
				  MIN(stacks * FRAMES_PER_STACK, LARGEST_FRAME_CAPACITY),
		.slots = 1,
	};

	while (sizes.slots < SLOTS_PER_STACK * sizes.stacks)
		sizes.slots *= 2;
	return sizes;
}

uint64_t map_sizes_hash_bytes(uint64_t entries, size_t value_size)
{
	return entries * (value_size + ELEMENT_BYTES);
}

/* The loader maps the ring, and that counts as its memory too. */
static uint64_t bytes_of(const struct map_sizes *sizes)
{
	return map_sizes_hash_bytes(sizes->processes, sizeof(struct process_state)) +
	       map_sizes_hash_bytes(sizes->snapshot_chunks, sizeof(struct snapshot_chunk)) +
	       map_sizes_hash_bytes(sizes->known_files,
				    sizeof(struct file_key) + sizeof(struct known_file)) +
	       sizes->table_bytes + 2UL * sizes->ring_bytes +
	       2 * (sizes->stacks * sizeof(struct stack_record) + sizes->frames * sizeof(__u64) +
		    sizes->slots * sizeof(struct stack_slot));
}

struct map_sizes map_sizes_choose(const struct sampler_options *options,
				  const struct target *target, uint64_t taken)
{
	uint32_t table_bytes = table_size(options, target);
	unsigned int halvings = 0;
	struct map_sizes sizes;

	do
		sizes = sizes_for(options, target, table_bytes, halvings++);
	while (options->map_budget && taken + bytes_of(&sizes) > options->map_budget &&
	       halvings <= MOST_HALVINGS);

	uint64_t spare = options->map_budget - MIN(options->map_budget, taken + bytes_of(&sizes));

	sizes.table_growth = MIN(options->map_budget ? spare : UINT64_MAX, MOST_TABLE_GROWTH);
	return sizes;
}
