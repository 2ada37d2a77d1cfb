/* The few sums that a report's advice rests on, as shares of the whole profile. */
#pragma once

#include "profile/model/profile.h"

#define CENSUS_SYSTEM_CALLS 3

/* Names belong to the profile. One is NULL, with a share of 0, where there is no such function. */
struct leader {
	const char *name;
	double share;
	bool in_kernel;
	bool has_address; /* so that its instructions can be looked at */
	const char *host; /* the function that it is inlined into, or NULL */
};

struct cost_census {
	struct leader top;	     /* by self cost */
	struct leader top_outer;     /* the same, with inlined functions counted to their hosts */
	struct leader top_kernel;    /* of the kernel's functions */
	struct leader top_lock;	     /* of the samples that count as locking */
	struct leader top_allocator; /* the calls through which the allocator is entered */
	struct leader top_beside_allocator;
	struct leader top_wait; /* waits count here and in the next two, and nowhere else */
	double waiting;
	double runnable;
	struct leader system_calls[CENSUS_SYSTEM_CALLS]; /* as in "read"; names and shares only */
	double kernel;
	double allocator; /* with what it calls */
	double locks;	  /* self cost, and all that is under the futex system call */
};

struct cost_census cost_census_take(const struct profile *profile);
