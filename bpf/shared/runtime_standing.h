/*
 * Reading what names a frame is most of a walk's cost, and most callers were also in the last
 * sample. So a frame that had the same key under 2 ms ago is taken to stand there still. A key is
 * the frame's place and the addresses that say what it runs. For it to be another function's, the
 * first would have had to be freed in that time, and the other made and called at those addresses.
 */
#pragma once

#include "shared/runtime_walk.h"

#define RUNTIME_STANDING_FRAMES 256
#define RUNTIME_STANDING_NS 2000000
/* Every frame is read anew about 4 times a second, as the loader may have dropped its id. */
#define RUNTIME_RENEWAL_SHIFT 28

struct runtime_standing_frame {
	__u64 key, frame;
	__u32 seen_ns; /* the key has the upper bits */
	__u32 bytes;   /* for the walker */
};

/* The walker may mix more into it. */
RUNTIME_INLINE __u64 runtime_standing_key(const struct runtime_walk *walk, __u64 place, __u64 code)
{
	return hash_mix(walk->thread.process ^ walk->now_ns >> RUNTIME_RENEWAL_SHIFT,
			place ^ code << 16);
}

/* Pushes the frame, if it has the key. 0 is no frame's key. */
RUNTIME_INLINE bool runtime_push_standing(struct runtime_walk *walk,
					  struct runtime_standing_frame *standing, __u64 key)
{
	if (!key || key != standing->key ||
	    (__u32)walk->now_ns - standing->seen_ns >= RUNTIME_STANDING_NS)
		return false;
	standing->seen_ns = walk->now_ns;
	runtime_push(walk, standing->frame);
	return true;
}

/* Keeps the frame that a step has pushed at `depth`, if it has pushed one that has a name. */
RUNTIME_INLINE void runtime_keep_standing(const struct runtime_walk *walk,
					  struct runtime_standing_frame *standing, __u64 key,
					  __u32 depth, __u32 bytes)
{
	__u64 frame = walk->frames[depth % RUNTIME_MAX_DEPTH];

	if (key && walk->depth > depth && runtime_frame_id(frame) != RUNTIME_UNNAMED &&
	    !runtime_needs_loader(walk))
		*standing = (struct runtime_standing_frame){ key, frame, walk->now_ns, bytes };
}
