#include "capture/collect/collector.h"

#include <inttypes.h>
#include <math.h>

#include "base/figures.h"
#include "capture/collect/kernel_names.h"

#define KERNEL_SPACE (1ULL << 63)
#define MICROSECOND 1000

struct collector {
	struct profile *profile;
	const struct collector_setup *setup;
	uint64_t amount;
	uint64_t skipped[LOSS_REASON_COUNT];
	bool is_full;
	struct naming_sources sources;
	VECTOR(struct code_file *) mapped_files; /* by mapping; NULL for the kernel */
	struct interner mapping_keys;
	struct interner location_keys; /* a key's id is its location's */
	struct interner origins;
	VECTOR(uint32_t) tasks; /* by origin */
	VECTOR(uint32_t) stack;
};

/* These are keys of --stats, and docs/reference/recording.md explains each. */
static const char *const cut_reasons[STACK_STATUS_COUNT] = {
	[STACK_TOO_DEEP] = "too_deep",
	[STACK_NO_UNWIND_INFO] = "no_unwind_info",
	[STACK_BROKEN_FRAME_CHAIN] = "broken_frame_chain",
	[STACK_UNREADABLE] = "unreadable_stack",
	[STACK_NOT_CODE] = "unknown_code",
	[STACK_REGISTER_UNKNOWN] = "register_unknown",
	[STACK_BEYOND_COPY] = "beyond_copy",
	[STACK_LOADER_BEHIND] = "loader_behind",
	[STACK_32_BIT] = "32_bit_process",
	[STACK_KERNEL_TOO_DEEP] = "kernel_too_deep",
	[STACK_NO_LOADER] = "no_loader",
	[STACK_BRANCHES_END] = "branch_record_ends",
};

struct collector *collector_create(const struct collector_setup *setup)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));

	collector->profile = profile_create();
	collector->setup = setup;
	collector->sources.resolve_kernel = kernel_names_resolve;
	for (uint32_t i = 0; i < setup->counter_count; i++)
		vector_push(&collector->profile->counters,
			    profile_add_string(collector->profile, setup->counter_names[i]));
	return collector;
}

void collector_destroy(struct collector *collector)
{
	if (!collector)
		return;
	profile_destroy(collector->profile);
	vector_for_each(symbol, &collector->sources.kernel_symbols)
		free(symbol->name);
	vector_deinit(&collector->sources.kernel_symbols);
	vector_deinit(&collector->sources.by_mapping);
	vector_deinit(&collector->mapped_files);
	vector_deinit(&collector->tasks);
	vector_deinit(&collector->stack);
	interner_deinit(&collector->mapping_keys);
	interner_deinit(&collector->location_keys);
	interner_deinit(&collector->origins);
	free(collector);
}

struct profile *collector_profile(const struct collector *collector)
{
	return collector->profile;
}

/* Code outside every segment keeps its offset as its address. */
static struct elf_segment segment_of(const struct code_file *file, uint64_t offset)
{
	vector_for_each(segment, &file->segments) {
		if (offset - segment->offset < segment->size)
			return *segment;
	}
	return (struct elf_segment){ .address = file->jit ? file->jit->base : 0,
				     .size = LOCATION_OFFSET_MASK + 1 };
}

static uint32_t add_mapping(struct collector *collector, struct code_file *file,
			    struct elf_segment segment)
{
	struct profile *profile = collector->profile;
	uint64_t key[] = { file ? file->id : 0, segment.offset, segment.size };
	uint32_t id = interner_add(&collector->mapping_keys, key, sizeof(key));
	struct profile_mapping mapping = { .start = segment.address,
					   .limit = segment.address + segment.size,
					   .file_offset = segment.offset,
					   .kind = CODE_KERNEL };

	if (id < profile->mappings.count)
		return id;
	mapping.path = profile_add_string(profile, file ? file->path : "[kernel]");
	if (file) {
		mapping.build_id = profile_add_string(profile, file->build_id ?: "");
		mapping.kind = file->jit ? CODE_JIT : CODE_FILE;
	}
	vector_push(&collector->mapped_files, file);
	return profile_append_mapping(profile, mapping);
}

/* `key` is a location as BPF records it, or a kernel address. Fails if there is no room for it. */
static bool push_frame(struct collector *collector, uint64_t key)
{
	uint32_t id;

	if (collector->is_full && !interner_find(&collector->location_keys, &key, sizeof(key), &id))
		return false;
	id = interner_add(&collector->location_keys, &key, sizeof(key));
	vector_push(&collector->stack, id);
	if (id < collector->profile->locations.count)
		return true;

	struct code_file *file =
		code_files_by_id(&collector->setup->tracker->files, key >> LOCATION_OFFSET_BITS);
	uint64_t offset = file ? key & LOCATION_OFFSET_MASK : key - KERNEL_SPACE;
	struct elf_segment segment = { .address = KERNEL_SPACE, .size = KERNEL_SPACE - 1 };

	if (file)
		segment = segment_of(file, offset);
	profile_append_location(collector->profile, add_mapping(collector, file, segment),
				offset - segment.offset + segment.address);
	return true;
}

/* A frame that says what the thread was doing. No file has the id 0, so these keys are free. */
static void push_activity(struct collector *collector, enum activity activity)
{
	struct profile *profile = collector->profile;
	uint32_t id =
		interner_add(&collector->location_keys, &(uint64_t){ activity }, sizeof(uint64_t));

	vector_push(&collector->stack, id);
	if (id < profile->locations.count)
		return;

	uint32_t name = profile_add_string(profile, activity == ACTIVITY_SLEEPING ? "[sleeping]" :
										    "[runnable]");
	uint32_t mapping = add_mapping(collector, NULL, (struct elf_segment){ .size = 4 });

	profile->mappings.items[mapping].path = profile_add_string(profile, "[scheduler]");
	profile->mappings.items[mapping].kind =
		collector->setup->has_kernel_stacks ? CODE_KERNEL : CODE_FILE;
	profile_append_location(profile, mapping, activity);
	profile_set_lines(
		profile, id,
		&(struct profile_line){
			profile_add_function(profile, (struct profile_function){ .name = name }),
			0 },
		1);
}

static __u64 frame_at(struct raw_frames frames, uint32_t index)
{
	return index ? frames.callers[index - 1] : frames.leaf;
}

static uint32_t depth_of(struct raw_frames frames)
{
	return frames.leaf ? frames.caller_count + 1 : 0;
}

/* A wait's stack was taken by our own program, whose frames are not the thread's. */
static uint32_t count_own_frames(const struct collector *collector, const struct raw_sample *sample)
{
	struct kernel_range scheduler = collector->setup->scheduler;

	for (uint32_t i = 0; sample->activity && i < depth_of(sample->kernel); i++) {
		if (frame_at(sample->kernel, i) - scheduler.start < scheduler.size)
			return i;
	}
	return 0;
}

static bool push_kernel_frames(struct collector *collector, const struct raw_sample *sample)
{
	for (uint32_t i = count_own_frames(collector, sample); i < depth_of(sample->kernel); i++) {
		/* A return address is moved back into its call. */
		if (!push_frame(collector, frame_at(sample->kernel, i) - (i || sample->activity)))
			return false;
	}
	return true;
}

/* The stack ends at an address that can no longer be told, or that was never code. */
static bool push_user_frames(struct collector *collector, const struct raw_sample *sample)
{
	for (uint32_t i = 0; i < depth_of(sample->user); i++) {
		uint64_t location = frame_at(sample->user, i);

		if (location & LOCATION_IS_ADDRESS)
			location = tracker_locate(collector->setup->tracker, sample->origin->pid,
						  sample->born_ns, location & ~LOCATION_IS_ADDRESS);
		if (!location)
			break;
		if (!push_frame(collector, location))
			return false;
	}
	return true;
}

static uint32_t add_comm(struct profile *profile, const char *comm)
{
	char text[COMM_SIZE + 1] = {};

	return profile_add_string(profile, memcpy(text, comm, COMM_SIZE));
}

static uint32_t add_task(struct collector *collector, const struct sample_origin *origin)
{
	struct profile *profile = collector->profile;
	uint32_t id = interner_add(&collector->origins, origin, sizeof(*origin));

	if (id < collector->tasks.count)
		return collector->tasks.items[id];

	const char *cgroup = cgroup_names_find(collector->setup->cgroups, origin->cgroup);
	AUTO_FREE char *container = cgroup_container_id(cgroup);
	struct profile_task task = {
		.pid = origin->pid,
		.tid = origin->tid,
		.comm = add_comm(profile, origin->comm),
		.process = add_comm(profile, origin->process),
		.cgroup = profile_add_string(profile, cgroup),
		.container = profile_add_string(profile, container ?: ""),
	};

	/* The number stands in until access_labels_apply(). */
	if (origin->access) {
		AUTO_FREE char *number = xasprintf("%llu", origin->access);

		task.access[LABEL_ACCESS] = profile_add_string(profile, number);
	}
	vector_push(&collector->tasks, profile_add_task(profile, task));
	return *vector_last(&collector->tasks);
}

static bool push_stack(struct collector *collector, const struct raw_sample *sample)
{
	uint32_t id;

	collector->stack.count = 0;
	if (sample->activity)
		push_activity(collector, sample->activity);
	if (!push_kernel_frames(collector, sample) || !push_user_frames(collector, sample))
		return false;
	return !collector->is_full ||
	       (interner_find(&collector->origins, sample->origin, sizeof(*sample->origin), &id) &&
		profile_has_stack(collector->profile, collector->stack.items,
				  collector->stack.count));
}

void collector_add_sample(struct collector *collector, const struct raw_sample *sample)
{
	struct profile *profile = collector->profile;
	const char *reason = cut_reasons[sample->status];
	uint64_t amount = collector->setup->sums_time ? sample->weight : sample->count;
	double counters[MOST_COUNTERS];

	if (!push_stack(collector, sample)) {
		collector_add_loss(collector, "memory_limit", amount);
		return;
	}
	if (!reason && depth_of(sample->kernel) >= KERNEL_MAX_DEPTH)
		reason = cut_reasons[STACK_KERNEL_TOO_DEEP];
	for (size_t i = 0; i < profile->counters.count; i++)
		counters[i] = (double)sample->counters[i];
	collector->amount += amount;
	profile_add_sample(profile,
			   (struct profile_sample){
				   .task = add_task(collector, sample->origin),
				   .stack = profile_add_stack(profile, collector->stack.items,
							      collector->stack.count),
				   .truncated = reason ? profile_add_string(profile, reason) : 0,
				   .count = (double)amount,
				   .weight = (double)sample->weight,
				   .counters = counters,
			   });
}

void collector_add_loss(struct collector *collector, const char *reason, uint64_t amount)
{
	collector->amount += amount;
	profile_add_loss(collector->profile, reason, amount);
}

void collector_add_skipped(struct collector *collector, enum loss_reason reason, uint64_t amount)
{
	collector->skipped[reason] += amount;
}

uint64_t collector_amount(const struct collector *collector)
{
	return collector->amount;
}

void collector_refuse_new_stacks(struct collector *collector)
{
	collector->is_full = true;
}

void collector_add_kernel_code(struct collector *collector, const struct mapped_region *code)
{
	vector_push(&collector->sources.kernel_symbols,
		    (struct kernel_symbol){ code->start, code->end - code->start,
					    xstrdup(code->path) });
}

static struct naming_source source_of(struct code_file *file)
{
	if (!file)
		return (struct naming_source){ .fd = -1, .root_fd = -1 };
	if (file->jit)
		code_file_refresh_perf_map(file);
	return (struct naming_source){ file->fd, file->root ? file->root->fd : -1, file->path,
				       file->stamp };
}

static void count_in_microseconds(struct profile *profile)
{
	vector_for_each(sample, &profile->samples)
		sample->count = ceil(sample->count / MICROSECOND);
	vector_for_each(loss, &profile->losses)
		loss->count = (loss->count + MICROSECOND - 1) / MICROSECOND;
	profile_set_fact(profile, PROFILE_FACT_COUNT_UNIT, "microseconds");
}

static void note_skipped(const struct collector *collector)
{
	uint64_t short_ns = collector->skipped[SKIPPED_AS_SHORT];
	uint64_t uncounted = collector->skipped[SKIPPED_BY_COUNTERS];

	if (short_ns)
		profile_add_note(collector->profile,
				 "Waits shorter than --min-block are left out: %s in all.",
				 seconds_text((double)short_ns / 1e9).text);
	if (uncounted)
		profile_add_note(collector->profile,
				 "The counters had no turn on the PMU for %" PRIu64
				 " samples, so their sums are too low. Ratios between them hold.",
				 uncounted);
}

struct profile *collector_finish(struct collector *collector, const struct naming_options *options)
{
	struct profile *profile = collector->profile;
	bool has_dormant_files = false;

	vector_for_each(file, &collector->mapped_files) {
		vector_push(&collector->sources.by_mapping, source_of(*file));
		has_dormant_files |= *file && (*file)->is_dormant;
	}
	if (collector->setup->sums_time)
		count_in_microseconds(profile);
	note_skipped(collector);
	profile_total_counters(profile);
	naming_name_recorded(profile, &collector->sources, options);
	if (has_dormant_files)
		naming_name_saved(profile, options);
	return TAKE(collector->profile);
}
