/*
 * Answers HTTP requests from a running recorder. The recording is cut into slices where a request
 * or a window begins or ends, and each slice goes to all that were open during it.
 */
#pragma once

#include "agent/history.h"
#include "agent/http.h"
#include "capture/recorder/sample_totals.h"
#include "profile/views/frame_labels.h"

struct profile_order {
	struct http_request *request;
	struct task_filter filter;
	uint64_t ends_ns;
	struct profile *sum;
};

/* Callers may read `recorder` and `totals`. The other members are private. */
struct agent {
	struct recorder *recorder;
	const struct naming_options *naming;
	struct frame_style style;
	bool sums_time;

	struct sample_totals totals;
	struct history history;
	struct profile *window; /* the slices of the open one */
	VECTOR(struct profile_order) orders;
	uint64_t cut_ns;
};

/* The recorder and `naming` must outlive the agent. `sums_time` is true if it records waits. */
void agent_init(struct agent *agent, struct recorder *recorder, const struct naming_options *naming,
		struct frame_style style, bool sums_time);
/* Refuses the orders that are still open. */
void agent_deinit(struct agent *agent);

/* An http_handler, for a struct agent. */
void agent_handle(void *agent, const char *path, struct http_request *request);

/* When the next order ends; UINT64_MAX without one. */
uint64_t agent_next_end(const struct agent *agent);

/* Ends a slice, and answers the orders that are due. */
struct error *agent_cut(struct agent *agent);

/* Ends a slice and the window, which goes into the history and to the caller. */
struct error *agent_close_window(struct agent *agent, struct profile **window);
