/* A recording of stacks in which each sample also says what memory it was accessing. */
#pragma once

#include "capture/memory/memory_events.h"
#include "capture/recorder/recorder.h"

enum access_method {
	METHOD_AUTO,
	METHOD_HARDWARE,
	METHOD_TIMER,
};

struct access_options {
	enum access_method method;
	const char *event; /* for the hardware method; NULL for the PMU's loads and stores */
	struct memory_rate rate;
	bool no_watchpoints;
	bool keeps_scattered; /* accesses to lines that are seldom sampled too */
	bool allows_unsafe_kernel;
	bool verbose;
};

struct access_recorder;

/* Gets everything ready. `target` must outlive the result. */
struct error *access_recorder_create(const struct access_options *options, struct target *target,
				     struct access_recorder **result);
void access_recorder_destroy(struct access_recorder *recorder);
DEFINE_AUTO(access_recorder)

/* As in "cpu-clock at 999 Hz". The caller frees it. */
char *access_recorder_describe(const struct access_recorder *recorder);

void access_recorder_start(struct access_recorder *recorder);

/* Records until the deadline, or until `fd` can be read, or the target ends. Call it once. */
struct error *access_recorder_finish(struct access_recorder *recorder, uint64_t deadline_ns, int fd,
				     const struct naming_options *naming, struct profile **result);
