/* Keeps a recording under --max-overhead and --max-memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct governor {
	double share;
	double rate_scale; /* the fraction of the rate asked for that we can afford */
	double credit_ns;
	uint64_t checked_ns;
	uint64_t spent_ns;
};

/* `share` is the fraction of one CPU that we may use; 0 for no limit. */
struct governor governor_create(double share);

/* `spent_ns` is all the CPU time that we have used. Returns whether `rate_scale` has changed. */
bool governor_review(struct governor *governor, uint64_t now_ns, uint64_t spent_ns);

/* Of the loader and of its children that have ended. */
uint64_t governor_loader_cpu_ns(void);
uint64_t governor_resident_bytes(void);
