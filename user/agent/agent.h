/*
 * Answers HTTP requests from a running recorder. Windows and requests for a profile overlap in
 * time, but there is only one stream of samples. So the recording is cut into slices wherever one
 * of them begins or ends, and each slice is added to all that were open during it.
 */
#pragma once

#include "agent/history.h"
#include "agent/http.h"
#include "capture/recorder/sample_totals.h"
#include "profile/views/frame_labels.h"

/* A request for a profile, which is answered once its seconds have been recorded. */
struct pending_request {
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
	struct profile *window; /* the sum of the slices of the open window */
	VECTOR(struct pending_request) pending;
	uint64_t cut_ns; /* when the last slice ended */
};

/* The recorder and `naming` must outlive the agent. `sums_time` is true if it records waits. */
void agent_init(struct agent *agent, struct recorder *recorder, const struct naming_options *naming,
		struct frame_style style, bool sums_time);
/* Refuses the requests that are still pending. */
void agent_deinit(struct agent *agent);

/* An http_handler, for a struct agent. */
void agent_handle(void *agent, const char *path, struct http_request *request);

/* When the next pending request is due; UINT64_MAX if there is none. */
uint64_t agent_next_end(const struct agent *agent);

/* Ends a slice, and answers the pending requests that are due. */
struct error *agent_cut(struct agent *agent);

/* Ends a slice and the window, which goes into the history and to the caller. */
struct error *agent_close_window(struct agent *agent, struct profile **window);
