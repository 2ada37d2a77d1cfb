/* Which event sets the sampler off, and how often. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct ticker_options {
	const char *event;    /* NULL for cycles where they can be sampled, else cpu-clock */
	const char *counters; /* a list of events to read at each tick, or NULL */
	uint64_t frequency;   /* one of these two is 0 */
	uint64_t period;
	bool no_jitter;
	bool idle;
	bool records_branches;
	bool is_silent; /* no event is opened */
};
