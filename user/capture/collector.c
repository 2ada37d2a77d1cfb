#include "capture/collector.h"

#define KERNEL_SPACE (1ULL << 63)

struct collector {
	struct profile *profile;
	const struct code_files *files;
	struct cgroup_names *cgroups;
	struct naming_sources sources;
	VECTOR(struct code_file *) mapped_files; /* by mapping; NULL for the kernel */
	struct interner mapping_keys;
	struct interner location_keys; /* a key's id is its location's */
	struct interner origins;
	VECTOR(uint32_t) tasks; /* by origin */
	VECTOR(uint32_t) stack;
};

/* These are keys of --stats, and docs/recording.md explains each. */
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
};

struct collector *collector_create(const struct code_files *files, struct cgroup_names *cgroups)
{
	struct collector *collector = xcalloc(1, sizeof(*collector));

	collector->profile = profile_create();
	collector->files = files;
	collector->cgroups = cgroups;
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

/* `key` is a location as BPF records it, or a kernel address. */
static void push_frame(struct collector *collector, uint64_t key)
{
	uint32_t id = interner_add(&collector->location_keys, &key, sizeof(key));

	vector_push(&collector->stack, id);
	if (id < collector->profile->locations.count)
		return;

	struct code_file *file = code_files_by_id(collector->files, key >> LOCATION_OFFSET_BITS);
	uint64_t offset = file ? key & LOCATION_OFFSET_MASK : key - KERNEL_SPACE;
	struct elf_segment segment = { .address = KERNEL_SPACE, .size = KERNEL_SPACE - 1 };

	if (file)
		segment = segment_of(file, offset);
	profile_append_location(collector->profile, add_mapping(collector, file, segment),
				offset - segment.offset + segment.address);
}

/* `call_offset` moves a return address back into its call. */
static void push_frames(struct collector *collector, struct raw_frames frames, int call_offset)
{
	if (!frames.leaf)
		return;
	push_frame(collector, frames.leaf);
	for (uint32_t i = 0; i < frames.caller_count; i++)
		push_frame(collector, frames.callers[i] + call_offset);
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

	const char *cgroup = cgroup_names_find(collector->cgroups, origin->cgroup);
	AUTO_FREE char *container = cgroup_container_id(cgroup);
	struct profile_task task = {
		.pid = origin->pid,
		.tid = origin->tid,
		.comm = add_comm(profile, origin->comm),
		.process = add_comm(profile, origin->process),
		.cgroup = profile_add_string(profile, cgroup),
		.container = profile_add_string(profile, container ?: ""),
	};

	vector_push(&collector->tasks, profile_add_task(profile, task));
	return *vector_last(&collector->tasks);
}

void collector_add_sample(struct collector *collector, const struct raw_sample *sample)
{
	struct profile *profile = collector->profile;
	const char *reason = cut_reasons[sample->status];

	if (!reason && sample->kernel.caller_count + 1 >= KERNEL_MAX_DEPTH)
		reason = cut_reasons[STACK_KERNEL_TOO_DEEP];
	collector->stack.count = 0;
	push_frames(collector, sample->kernel, -1);
	push_frames(collector, sample->user, 0);
	profile_add_sample(profile,
			   (struct profile_sample){
				   .task = add_task(collector, sample->origin),
				   .stack = profile_add_stack(profile, collector->stack.items,
							      collector->stack.count),
				   .truncated = reason ? profile_add_string(profile, reason) : 0,
				   .count = (double)sample->count,
				   .weight = (double)sample->weight,
			   });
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

struct profile *collector_finish(struct collector *collector, const struct naming_options *options)
{
	vector_for_each(file, &collector->mapped_files)
		vector_push(&collector->sources.by_mapping, source_of(*file));
	naming_name_recorded(collector->profile, &collector->sources, options);
	return TAKE(collector->profile);
}
