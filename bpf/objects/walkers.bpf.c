/*
 * A program for each language runtime, which walks the current task's frames. The loader loads one
 * when it first meets that runtime, on the sampler's maps. shared/runtime_walk.h has the design.
 */
#include "shared/runtime_steps.h"
#include "walker/runtime_maps.bpf.h"

/* Fewer than RING_TRIES, as the next sample tries again. */
#define ANNOUNCING_TRIES 3

/* The sampler's values are longer: this is how each of them starts. */
ARRAY_MAP(scratch, struct runtime_walk, BPF_F_MMAPABLE);
/* The one map that is not the sampler's: the loader makes it for each kind that needs it. */
ARRAY_MAP(walker_memory, struct runtime_memory, BPF_F_MMAPABLE);

RUNTIME_INLINE struct runtime_memory *runtime_memory(struct runtime_walk *walk)
{
	return array_at(&walker_memory, walk->slot);
}

RUNTIME_FUNCTION int runtime_read(struct runtime_walk *walk, __u64 address, __u64 size)
{
	if (!walk || size > RUNTIME_BUFFER_BYTES)
		return false;
	if (!bpf_probe_read_user(walk->buffer, size, (void *)address))
		return true;
	walk->has_failed_read = true;
	return false;
}

RUNTIME_INLINE bool runtime_read_window(struct runtime_walk *walk, struct runtime_window *window,
					__u64 address, __u64 size)
{
	barrier_var(size);
	return size <= sizeof(window->words) &&
	       !bpf_probe_read_user(window->words, size, (void *)address);
}

RUNTIME_FUNCTION __u64 runtime_read_word(struct runtime_walk *walk, __u64 address)
{
	__u64 word;

	if (bpf_probe_read_user(&word, sizeof(word), (void *)address) && walk)
		walk->has_failed_read = true;
	return word;
}

/* Its size is not known here, so this takes what there is room for, or the rest of its page. */
static __always_inline __u32 copy_part(__u8 *bytes, __u64 address)
{
	__u64 rest = -address % COPY_PAGE_SIZE;

	if (!bpf_probe_read_user(bytes, RUNTIME_PART_BYTES, (void *)address))
		return RUNTIME_PART_BYTES;
	barrier_var(rest);
	return rest < RUNTIME_PART_BYTES && !bpf_probe_read_user(bytes, rest, (void *)address) ?
		       rest :
		       0;
}

struct part_copying {
	struct runtime_code_copy *copy;
};

static long copy_next_part(__u64 part, struct part_copying *copying)
{
	struct runtime_code_copy *copy = copying->copy;

	if (part >= RUNTIME_PART_COUNT)
		return 1;
	copy->sizes[part] = copy_part(copy->bytes[part], copy->code.parts[part]);
	return 0;
}

/* Gives `walk->code` a new id, and tells the loader. Global, so that it is verified once. */
__noinline __u32 announce_code(const struct runtime_walk *walk, __u64 check, __u32 slot)
{
	struct runtime_code_message *sent;

	if (!walk)
		return RUNTIME_UNNAMED;
		/*
		 * Linux 6.1 takes a second test of `sent` for a way to leak it. The barrier keeps
		 * it to one.
		 */
#pragma nounroll
	for (int tries = 1; !(sent = bpf_ringbuf_reserve(&messages, sizeof(*sent), 0)); tries++) {
		barrier_var(tries);
		if (tries >= ANNOUNCING_TRIES)
			return RUNTIME_UNNAMED;
	}

	__u64 count = __sync_fetch_and_add(&shared.runtime_code_count, 1);
	__u32 id = RUNTIME_FIRST_CODE + count % RUNTIME_IDS_OF_BPF;

	sent->message = (struct message){ MESSAGE_RUNTIME_CODE, walk->thread.pid,
					  bpf_ktime_get_ns(), id, slot };
	bpf_probe_read_kernel(&sent->copy.layout, sizeof(walk->layout), &walk->layout);
	runtime_code_copy_begin(&sent->copy, walk, check);
	bpf_loop(RUNTIME_PART_COUNT, copy_next_part, &(struct part_copying){ &sent->copy }, 0);
	bpf_ringbuf_submit(sent, BPF_RB_FORCE_WAKEUP);
	return id;
}

RUNTIME_FUNCTION __u32 runtime_recall(struct runtime_walk *walk, __u64 key)
{
	volatile struct runtime_id_set *set = array_at(&runtime_ids, key % RUNTIME_CACHE_SETS);

	/* If it were unused, callers would not pass it, and the verifier would refuse them. */
	barrier_var(walk);
	return set ? runtime_id_set_find(set, key) : 0;
}

RUNTIME_FUNCTION __u32 runtime_announce(struct runtime_walk *walk, __u64 key, __u64 check)
{
	__u32 number = key % RUNTIME_CACHE_SETS;
	volatile struct runtime_id_set *set = array_at(&runtime_ids, number);

	if (!set || !walk || runtime_needs_loader(walk))
		return RUNTIME_UNNAMED;

	__u64 way = runtime_id_set_choose(set, shared.runtime_code_count);

	barrier_var(way);
	way %= RUNTIME_CACHE_WAYS;

	__u32 id = announce_code(walk, check, number * RUNTIME_CACHE_WAYS + way);

	if (id != RUNTIME_UNNAMED)
		set->entries[way] = (key & ~(__u64)RUNTIME_ID_MASK) | id;
	return id;
}

struct runtime_walking {
	struct runtime_walk *walk;
	__u64 last;
};

/* A global function, or the verifier would go through the walker once for each spare slot. */
__noinline __u32 find_own_slot(void)
{
	__u64 task = bpf_get_current_task();

	for (__u32 i = 1; i <= settings.spare_slots; i++) {
		const struct runtime_walk *spare = array_at(&scratch, settings.loader_slot + i);

		if (spare && spare->borrower == task)
			return settings.loader_slot + i;
	}
	return bpf_get_smp_processor_id();
}

/*
 * These runtimes' code is told by its text, so forked workers can share its ids. Else a large pool
 * would fill the cache and the loader's memory with copies. Other users and cgroups stay apart, so
 * that none can choose a name for another.
 */
static __always_inline void share_ids_in_pool(struct runtime_thread *thread, enum runtime_kind kind)
{
	if (kind != RUNTIME_PERL && kind != RUNTIME_PHP && kind != RUNTIME_RUBY)
		return;
	thread->process = hash_mix(thread->runtime.layout, thread->runtime.root);
	thread->process = hash_mix(thread->process, bpf_get_current_uid_gid());
	thread->process = hash_mix(thread->process, bpf_get_current_cgroup_id());
}

static __always_inline int run_walker(enum runtime_kind kind,
				      long (*take_step)(__u32, struct runtime_walking *))
{
	__u32 slot = find_own_slot();
	struct runtime_walk *walk = array_at(&scratch, slot);

	if (!walk)
		return 0;

	struct runtime_walking walking = { walk, RUNTIME_FAILS };
	__u64 key = walk->thread.runtime.layout;

	if (key != walk->layout_key) {
		const struct runtime_layout *layout = bpf_map_lookup_elem(&runtime_layouts, &key);

		if (!layout)
			return 0;
		bpf_probe_read_kernel(&walk->layout, sizeof(walk->layout), layout);
		walk->layout_key = key;
	}
	walk->slot = slot;
	share_ids_in_pool(&walk->thread, kind);
	walk->phase = 0;
	walk->now_ns = bpf_ktime_get_ns();
	bpf_loop(RUNTIME_MAX_STEPS, take_step, &walking, 0);
	runtime_walk_finish(walk, walking.last);
	return 0;
}

static __always_inline bool is_over(const struct runtime_walking *walking)
{
	return walking->last != RUNTIME_GOES_ON || runtime_walk_is_full(walking->walk) ||
	       runtime_needs_loader(walking->walk);
}

/* The loader gives the program the type of the one that will call it. */
#define WALKER_PROGRAM(kind, name)                                                   \
	static long take_##name##_step(__u32 index, struct runtime_walking *walking) \
	{                                                                            \
		walking->last = name##_step(walking->walk);                          \
		return is_over(walking);                                             \
	}                                                                            \
                                                                                     \
	SEC("perf_event") int walk_##name(void *context)                             \
	{                                                                            \
		return run_walker(kind, take_##name##_step);                         \
	}

RUNTIME_WALKERS(WALKER_PROGRAM)

char licence[] SEC("license") = "Dual BSD/GPL";
