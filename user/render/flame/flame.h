/*
 * What a flame graph is drawn from: the stacks of one profile, or of two that are compared, sorted
 * by name from the root. No tree is built. A box is a run of neighbouring stacks that begin alike,
 * so drawing costs only as much as there is to see.
 */
#pragma once

#include "profile/views/costs.h"

enum flame_side {
	FLAME_BEFORE, /* also a profile that is shown alone */
	FLAME_AFTER,
	FLAME_SIDES,
};

struct flame_frame {
	const char *name;
	enum frame_kind kind;
	bool is_thread_state; /* the leaf of a wait */
};

struct flame_stack {
	const uint32_t *frames; /* root first; at least one */
	uint32_t depth;
	enum flame_side side;
	const struct profile_sample *sample;
};

struct flame {
	const struct profile *profiles[FLAME_SIDES];
	struct amount totals[FLAME_SIDES];
	double samples[FLAME_SIDES]; /* effective ones; 0 if the counts are not samples */
	struct count_scale scales[FLAME_SIDES];
	VECTOR(struct flame_frame) frames; /* sorted by name; equal names are one pointer */
	VECTOR(struct flame_stack) stacks;
	VECTOR(uint32_t) stack_frames; /* what the stacks point into */

	/* Private. */
	struct interner names;
	struct amount (*sums_before)[FLAME_SIDES]; /* running sums, by stack */
};

struct flame_box {
	const struct flame_frame *frame; /* NULL for the root, which holds everything */
	uint32_t depth;
	double left, width; /* of 1. In a comparison, the mean of the two shares */
	struct amount amounts[FLAME_SIDES];
	bool repeats_parent; /* it holds the very same stacks */
};

/*
 * `after` may be NULL. The profiles must outlive the result. If no stack of one begins like a stack
 * of the other, as with ./old and ./new, threads' names are left out so that the two line up.
 */
struct flame *flame_create(const struct profile *before, const struct profile *after,
			   struct frame_style style);
void flame_destroy(struct flame *flame);
DEFINE_AUTO(flame)

static inline bool flame_is_comparison(const struct flame *flame)
{
	return flame->profiles[FLAME_AFTER];
}

/* By weight, as in a report. */
static inline double flame_share(const struct flame *flame, const struct amount *amounts,
				 enum flame_side side)
{
	return flame->totals[side].weight > 0 ? amounts[side].weight / flame->totals[side].weight :
						0;
}

/* Returns true to visit the box's children too. */
typedef bool flame_visitor(const struct flame_box *box, void *context);

/* Visits a box before its children, and those from left to right. */
void flame_walk(const struct flame *flame, flame_visitor *visit, void *context);
