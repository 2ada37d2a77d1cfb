/* A recording of stacks, from loading the programs to a named profile. */
#pragma once

#include "capture/sampler_options.h"
#include "capture/target.h"
#include "capture/ticker_options.h"
#include "profile/naming.h"

struct recorder_options {
	struct sampler_options sampler;
	struct ticker_options ticker;
};

struct recorder;

/* Gets everything ready. `target` must outlive the result. */
struct error *recorder_create(const struct recorder_options *options, struct target *target,
			      struct recorder **result);
void recorder_destroy(struct recorder *recorder);
DEFINE_AUTO(recorder)

const struct ticker_event *recorder_event(const struct recorder *recorder);

void recorder_start(struct recorder *recorder);
void recorder_stop(struct recorder *recorder);

enum recorder_wake {
	WAKE_DEADLINE,
	WAKE_DESCRIPTOR,
	WAKE_TARGET_ENDED,
};

/* Does the loader's work until the deadline, or until `fd` can be read, or the target ends. */
struct error *recorder_run(struct recorder *recorder, uint64_t deadline_ns, int fd,
			   enum recorder_wake *wake);

struct recording {
	struct profile *profile; /* the caller's */
	uint64_t copied;	 /* samples that took the copy path */
};

/* Takes what was sampled since the start or the last call, with its names. */
struct error *recorder_take(struct recorder *recorder, const struct naming_options *naming,
			    struct recording *result);
