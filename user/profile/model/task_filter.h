/* Picks samples by who was running. */
#pragma once

#include "base/error.h"
#include "profile/model/profile.h"

/* Each that is set must match. All zeroes takes everything. */
struct task_filter {
	uint32_t pid;
	const char *comm;      /* of the thread or its process */
	const char *container; /* a prefix of its id */
	const char *cgroup;    /* with those below it */
};

/*
 * Adds the matching samples of `part`, and all its losses, to `*sum`, which may be NULL at first.
 */
struct error *task_filter_add(const struct task_filter *filter, const struct profile *part,
			      struct profile **sum);
