/* Keeps a recording under --max-overhead and --max-memory. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Set `share`, a fraction of one CPU, and `pace` to 1; the rest starts as zeroes. */
struct governor {
	double share;
	double pace; /* the fraction of the rate asked for that we can afford */
	double credit_ns;
	uint64_t checked_ns;
	uint64_t spent_ns;
};

/* `spent_ns` is all the CPU time that we have used. Returns whether the pace has changed. */
bool governor_review(struct governor *governor, uint64_t now_ns, uint64_t spent_ns);

/* Of the loader and of its children that have ended. */
uint64_t governor_loader_cpu_ns(void);
uint64_t governor_resident_bytes(void);
