/* Sums finished samples by stack. A stack is known by a 64-bit hash, and its frames kept once. */
#pragma once

#include <linux/errno.h>

#include "common.bpf.h"

HASH_MAP(counts_even, __u64, struct stack_count);
HASH_MAP(counts_odd, __u64, struct stack_count);
HASH_MAP(callers_even, __u64, struct frame_run);
HASH_MAP(callers_odd, __u64, struct frame_run);

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 2);
	__type(key, __u32);
	__type(value, struct frame_store);
} frame_stores SEC(".maps");

__u32 generation;
struct generation_usage usage[2];
__u64 announced_cgroups[64];

#define HASH_BATCH 8

/* The frames are leaf first, in room for UNWIND_MAX_DEPTH. */
struct frame_hash {
	const __u64 *frames;
	__u32 depth;
	__u64 value;
};

static long hash_batch(__u32 batch, struct frame_hash *hash)
{
	for (__u32 i = 0; i < HASH_BATCH; i++) {
		__u32 index = 1 + batch * HASH_BATCH + i;

		if (index >= hash->depth)
			return 1;
		hash->value = hash_mix(hash->value, hash->frames[index % UNWIND_MAX_DEPTH]);
	}
	return 0;
}

/* Hashes all frames but the leaf. */
static __always_inline struct frame_hash hash_callers(const __u64 *frames, __u32 depth)
{
	struct frame_hash hash = { frames, depth, settings.seed };

	if (depth > 1)
		bpf_loop(UNWIND_MAX_DEPTH / HASH_BATCH, hash_batch, &hash, 0);
	return hash;
}

/* Takes `amount` of something, and wakes the loader as it passes half full. */
static __always_inline __u64 claim(__u64 *used, __u64 amount, __u64 capacity)
{
	__u64 before = __sync_fetch_and_add(used, amount);

	if (before <= capacity / 2 && before + amount > capacity / 2)
		send_message(MESSAGE_WAKE, 0, 0, 0);
	return before;
}

static __always_inline bool store_callers(__u32 side, struct frame_hash hash, struct frame_run *run)
{
	void *known_runs = side ? (void *)&callers_odd : (void *)&callers_even;
	__u64 count = hash.depth - 1;

	*run = (struct frame_run){};
	if (hash.depth <= 1)
		return true;

	const struct frame_run *known = bpf_map_lookup_elem(known_runs, &hash.value);

	if (known) {
		*run = *known;
		return true;
	}

	struct frame_store *store = array_at(&frame_stores, side);
	__u64 first = claim(&usage[side].frames, count, settings.frame_capacity);

	barrier_var(count);
	if (!store || first + count > settings.frame_capacity || first > FRAME_STORE_CAPACITY ||
	    count >= UNWIND_MAX_DEPTH)
		return false;
	bpf_probe_read_kernel(&store->frames[first], count * 8, &hash.frames[1]);
	*run = (struct frame_run){ first, count };
	/* If this fails, the run is only not shared. */
	bpf_map_update_elem(known_runs, &hash.value, run, BPF_NOEXIST);
	return true;
}

/* The loader must find a cgroup's path before the cgroup is removed. */
static __always_inline void announce_cgroup(__u64 cgroup)
{
	__u64 *announced = &announced_cgroups[cgroup * 0x9e3779b97f4a7c15 >> 58];

	if (*announced != cgroup && send_message(MESSAGE_NEW_CGROUP, 0, cgroup, 0))
		*announced = cgroup;
}

static __always_inline bool add_to_known(void *counts, __u64 key, __u64 weight)
{
	struct stack_count *count = bpf_map_lookup_elem(counts, &key);

	if (count) {
		__sync_fetch_and_add(&count->samples, 1);
		__sync_fetch_and_add(&count->weight, weight);
	}
	return count;
}

static __always_inline __u64 hash_sample(const struct stack_count *count, __u64 user, __u64 kernel)
{
	const __u64 *comm = (const __u64 *)count->origin.comm;
	const __u64 words[] = {
		(__u64)count->origin.pid << 32 | count->origin.tid,
		count->origin.cgroup,
		comm[0],
		comm[1],
		count->status,
		count->user.leaf,
		count->kernel.leaf,
		kernel,
	};

	for (unsigned int i = 0; i < sizeof(words) / sizeof(words[0]); i++)
		user = hash_mix(user, words[i]);
	return user;
}

/* `count` has all but its frames. Returns why the sample was lost, or LOSS_REASON_COUNT. */
static __always_inline enum loss_reason
count_sample(struct stack_count *count, struct frame_hash user, struct frame_hash kernel)
{
	__u32 side = *(volatile __u32 *)&generation % 2;
	void *counts = side ? (void *)&counts_odd : (void *)&counts_even;

	count->user.leaf = user.depth ? user.frames[0] : 0;
	count->kernel.leaf = kernel.depth ? kernel.frames[0] : 0;

	__u64 key = hash_sample(count, user.value, kernel.value);

	if (add_to_known(counts, key, count->weight))
		return LOSS_REASON_COUNT;
	if (!store_callers(side, user, &count->user.callers) ||
	    !store_callers(side, kernel, &count->kernel.callers))
		return LOST_FRAMES_FULL;
	announce_cgroup(count->origin.cgroup);
	claim(&usage[side].stacks, 1, settings.stack_capacity);

	int failure = (int)bpf_map_update_elem(counts, &key, count, BPF_NOEXIST);

	if (!failure || add_to_known(counts, key, count->weight))
		return LOSS_REASON_COUNT;
	return failure == -E2BIG ? LOST_STACKS_FULL : LOST_MAP_BUSY;
}
