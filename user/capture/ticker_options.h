/* Which event sets the sampler off, and how often. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>

struct ticker_options {
	const char *event;  /* NULL for cycles where they can be sampled, else cpu-clock */
	uint64_t frequency; /* one of these two is 0 */
	uint64_t period;
	bool no_jitter;
	bool idle;
};

struct ticker_event {
	const char *name;
	struct perf_event_attr attr;
	bool is_clock;
	double frequency; /* on a busy CPU; 0 when it cannot be known */
};
