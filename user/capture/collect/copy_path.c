#include "capture/collect/copy_path.h"

struct code_search {
	struct address_space *space;
	bool frame_pointers_only;
};

static bool find_code(void *context, uint64_t address, struct unwind_code *code)
{
	const struct code_search *search = context;
	const struct code_mapping *mapping = address_space_find(search->space, address);

	if (!mapping)
		return false;

	struct code_file *file = mapping->file;
	bool expects_guess = search->frame_pointers_only || file->jit;

	code->location = mapping->location + (address - mapping->start);
	code->file_offset = code->location & LOCATION_OFFSET_MASK;
	code->table = expects_guess ? NULL : code_file_table(file);
	code->fallback = unwind_rule_without_table(expects_guess);
	search->space->snapshot_is_stale |= mapping->awaits_table;
	return true;
}

static bool read_code(void *context, uint64_t address, uint64_t *bytes)
{
	const struct code_search *search = context;
	const struct code_mapping *mapping = address_space_find(search->space, address);

	if (!mapping || mapping->file->jit)
		return false;

	off_t offset =
		(off_t)((mapping->location + (address - mapping->start)) & LOCATION_OFFSET_MASK);

	return pread(mapping->file->fd, bytes, sizeof(*bytes), offset) == sizeof(*bytes);
}

static enum unwind_status follow_branches(struct unwind_walk *walk,
					  const struct sample_extras *extras)
{
	enum unwind_status status = STACK_CONTINUES;
	struct unwind_code code;

	while (status == STACK_CONTINUES) {
		if (!find_code(walk->context, walk->state.pc, &code))
			return STACK_NOT_CODE;
		if (walk->state.depth >= walk->max_depth)
			return STACK_TOO_DEEP;
		walk->frames[walk->state.depth++] = code.location;
		status = branches_step(
			&walk->state,
			code.table ? unwind_table_find(code.table, code.file_offset).kind :
				     UNWIND_GUESS,
			extras);
	}
	return status;
}

static enum unwind_status finish_walk(struct unwind_walk *walk, const struct stack_copy *copy,
				      const struct sampler_settings *settings,
				      struct tracker *tracker)
{
	const struct process *process = tracker_watch(tracker, copy->origin.pid, copy->origin.tid);

	if (!process || tracker_was_blind(tracker, copy->message.time_ns)) {
		walk->state.depth = walk->state.certain_depth ?: walk->state.depth;
		return STACK_LOADER_BEHIND;
	}

	struct code_search search = { process->space, settings->method == UNWIND_FRAME_POINTERS };

	walk->max_depth = copy->is_32_bit ? 1 : settings->max_depth;
	walk->frame_pointers_only = search.frame_pointers_only;
	walk->find_code = find_code;
	walk->read_code = read_code;
	walk->context = &search;

	enum unwind_status status = settings->method == UNWIND_BRANCHES ?
					    follow_branches(walk, &copy->extras) :
					    unwind_walk_finish(walk);
	struct unwind_code leaf;

	if (copy->extras.precise_pc && find_code(&search, copy->extras.precise_pc, &leaf))
		walk->frames[0] = leaf.location;
	walk->context = NULL;
	return copy->is_32_bit ? STACK_32_BIT : status;
}

struct raw_sample copy_path_walk(const struct paged_copy *paged, size_t size,
				 const struct sampler_settings *settings, struct tracker *tracker,
				 struct unwind_walk *walk)
{
	const struct stack_copy *copy = &paged->copy;

	walk->state = copy->state;
	walk->stack = (struct stack_image){
		.address = copy->message.start,
		.bytes = paged->pages[0],
		.page_count = MIN(size - sizeof(*paged), copy->message.end - copy->message.start) /
			      COPY_PAGE_SIZE,
		.present = copy->present,
	};
	memcpy(walk->frames, copy->frames, sizeof(copy->frames));

	enum unwind_status status = finish_walk(walk, copy, settings, tracker);

	return (struct raw_sample){
		.origin = &copy->origin,
		.user = raw_frames_of(walk->frames, walk->state.depth),
		.kernel = raw_frames_of(copy->kernel_frames, copy->kernel_depth),
		.status = status,
		.used_derived_rule = walk->state.ever_derived,
		.count = 1,
		.weight = copy->weight,
		.counters = copy->extras.counters,
	};
}
