/* The agent's recent windows, kept packed. The oldest go first. */
#pragma once

#include "base/clock.h"
#include "base/error.h"
#include "profile/model/task_filter.h"

#define HISTORY_LENGTH (900 * SECOND)

struct packed_window {
	uint64_t ended_ns;
	char *bytes;
	size_t size;
};

/* All zeroes is empty. */
struct history {
	VECTOR(struct packed_window) windows;
	size_t size;
};

void history_deinit(struct history *history);

void history_add(struct history *history, const struct profile *window);

/*
 * Adds to `*sum` the windows that ended after that time, newest first, until it has `most_stacks`.
 */
struct error *history_sum(const struct history *history, uint64_t since_ns, size_t most_stacks,
			  const struct task_filter *filter, struct profile **sum);
