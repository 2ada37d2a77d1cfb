/*
 * Walks the user stack of the sampled task. Two things make it cheap: a per-CPU cache from address
 * to rule, and reading the stack a window at a time.
 */
#pragma once

#include "processes.bpf.h"
#include "registers.bpf.h"

#define WINDOW_SIZE 1024
#define RULE_CACHE_BITS 11

ARRAY_MAP(tables, union unwind_unit, BPF_F_MMAPABLE);

struct unwind_memory {
	__u64 start;
	__u64 size;
	__u64 word; /* for a read outside the window */
	__u64 window[WINDOW_SIZE / 8];
};

struct cached_rule {
	__u64 layout;
	__u64 address;
	__u64 location;
	struct unwind_rule rule;
} __attribute__((aligned(64)));

struct walk {
	__u64 layout;
	__u64 born_ns;
	__u32 status;
	__u32 has_addresses; /* among its frames, for want of a loader */
	bpf_user_pt_regs_t registers;
	struct unwind_state state;
	struct unwind_memory memory;
	__u64 frames[UNWIND_MAX_DEPTH];
	struct cached_rule cache[1 << RULE_CACHE_BITS];
};

typedef __u32 unwind_table_ref;

static __always_inline const union unwind_unit *unwind_table_unit(unwind_table_ref table,
								  __u32 unit)
{
	return array_at(&tables, table + unit);
}

#include "unwind_search.h"

/*
 * This and fill_rule() are global functions, which the verifier checks once rather than at each
 * call. Their pointers may be NULL as far as it knows.
 */
__noinline int read_outside_window(struct unwind_memory *memory, __u64 address, int ahead)
{
	if (!memory)
		return false;
	if (!ahead || address % 8)
		return !bpf_probe_read_user(&memory->word, 8, (void *)address);

	/* We cannot fault a page in, so a window stops at the end of its page. */
	__u64 size = COPY_PAGE_SIZE - address % COPY_PAGE_SIZE;

	barrier_var(size);
	if (size > WINDOW_SIZE)
		size = WINDOW_SIZE;
	memory->start = address;
	memory->size = bpf_probe_read_user(memory->window, size, (void *)address) ? 0 : size;
	memory->word = memory->window[0];
	return memory->size != 0;
}

static __always_inline bool unwind_read(struct unwind_memory *memory, __u64 address, bool ahead,
					__u64 *value)
{
	__u64 offset = address - memory->start;

	if (offset < memory->size && !(offset % 8)) {
		*value = memory->window[offset / 8 % (WINDOW_SIZE / 8)];
		return true;
	}
	if (!read_outside_window(memory, address, ahead))
		return false;
	*value = memory->word;
	return true;
}

#include "unwind_step.h"

/* A layout's handle is never this, so an entry that has it is never found again. */
#define NOT_CACHED (~0ULL)

/* Fills a cache entry. Fails when only the loader can tell what is there. */
__noinline int fill_rule(struct cached_rule *entry, __u64 layout, __u64 address)
{
	const struct layout_mapping *mapping = layout_find(layout, address);

	if (!entry)
		return false;
	if (!mapping || address < mapping->start || address >= mapping->end ||
	    mapping->table == TABLE_NOT_LOADED) {
		if (shared.loader_pid || !unwind_could_be_code(address))
			return false;
		*entry = (struct cached_rule){ NOT_CACHED, address, LOCATION_IS_ADDRESS | address,
					       unwind_rule_without_table(true) };
		return true;
	}
	entry->layout = layout;
	entry->address = address;
	entry->location = mapping->location + (address - mapping->start);
	if (mapping->table >= TABLE_FIRST_UNIT)
		entry->rule = unwind_search(mapping->table, mapping->extent,
					    entry->location & LOCATION_OFFSET_MASK);
	else
		entry->rule = unwind_rule_without_table(mapping->table == TABLE_JIT);
	return true;
}

static __always_inline const struct cached_rule *find_rule(struct walk *walk, __u64 address)
{
	__u64 slot = (address + walk->layout) * 0x9e3779b97f4a7c15 >> (64 - RULE_CACHE_BITS);
	struct cached_rule *entry = &walk->cache[slot];

	if (entry->address == address && entry->layout == walk->layout && address)
		return entry;
	if (!fill_rule(entry, walk->layout, address))
		return NULL;
	walk->has_addresses |= (entry->location & LOCATION_IS_ADDRESS) >> 32;
	return entry;
}

static __always_inline enum unwind_status walk_one_frame(struct walk *walk,
							 const struct sample_extras *extras)
{
	__u64 address = unwind_state_address(&walk->state);
	const struct cached_rule *entry = find_rule(walk, address);

	if (!entry)
		return unwind_could_be_code(address) ? STACK_NEEDS_LOADER : STACK_NOT_CODE;
	if (entry->rule.kind == UNWIND_GENERAL && settings.method != UNWIND_BRANCHES &&
	    shared.loader_pid)
		return STACK_NEEDS_LOADER;
	if (!unwind_push(&walk->state, &entry->rule, entry->location, walk->frames,
			 settings.max_depth))
		return STACK_TOO_DEEP;
	if (settings.method == UNWIND_BRANCHES)
		return branches_step(&walk->state, entry->rule.kind, extras);
	if (entry->rule.kind == UNWIND_GENERAL)
		return STACK_NO_LOADER;
	return unwind_step(&walk->state, &entry->rule, &walk->memory);
}

struct walk_context {
	struct walk *walk;
	const struct sample_extras *extras;
};

static long walk_next(__u32 index, struct walk_context *context)
{
	struct walk *walk = context->walk;

	walk->status = walk_one_frame(walk, context->extras);
	return walk->status != STACK_CONTINUES;
}

static __always_inline void walk_rewind(struct walk *walk)
{
	struct unwind_state *state = &walk->state;

	registers_load(state, &walk->registers);
	state->known = (1ULL << UNWIND_SAMPLED_COUNT) - 1;
	state->in_memory = 0;
	state->pc_is_exact = true;
	state->depth = 0;
	state->certain_depth = 0;
	state->guessed = false;
	walk->memory.size = 0;
	walk->has_addresses = false;
}

/* Takes the task's user registers. Fails if it has no user stack. */
static __always_inline bool walk_begin(struct walk *walk,
				       const struct bpf_perf_event_data *interrupted,
				       struct task_struct *task)
{
	if (interrupted) {
		walk->registers = interrupted->regs;
	} else {
		/* end_code is 0 while exec has a new address space but the old registers. */
		if ((task->flags & (PF_KTHREAD | PF_EXITING)) || !task->mm->end_code)
			return false;
		bpf_probe_read_kernel(&walk->registers, sizeof(walk->registers),
				      (void *)bpf_task_pt_regs(task));
	}
	walk_rewind(walk);
	/* The kernel's workers inside a process, such as io_uring's, have null registers. */
	return walk->state.pc;
}

static __always_inline enum unwind_status walk_run(struct walk *walk,
						   const struct sample_extras *extras)
{
	struct walk_context context = { walk, extras };
	bool is_32_bit = registers_are_32_bit(&walk->registers);

	if (settings.method == UNWIND_COPY && shared.loader_pid)
		return STACK_NEEDS_LOADER;
	bpf_loop(is_32_bit ? 1 : UNWIND_MAX_DEPTH + 1, walk_next, &context, 0);
	if ((settings.precise || settings.accesses) && extras->precise_pc && walk->state.depth) {
		const struct cached_rule *leaf = find_rule(walk, extras->precise_pc);

		if (!leaf) {
			walk_rewind(walk);
			return STACK_NEEDS_LOADER;
		}
		walk->frames[0] = leaf->location;
	}
	return is_32_bit && walk->state.depth ? STACK_32_BIT : walk->status;
}
