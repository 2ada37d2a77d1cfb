/* Private to the recorder: what its files share. */
#pragma once

#include "capture/collect/drain.h"
#include "capture/collect/inbox.h"
#include "capture/host/hotplug.h"
#include "capture/recorder/governor.h"
#include "capture/recorder/recorder.h"
#include "capture/sources/ticker.h"

struct recorder {
	struct recorder_options options;
	struct target *target;
	struct pin *pin; /* NULL unless it is pinned */
	struct sampler *sampler;
	struct ticker *ticker;
	struct tracker tracker;
	struct collector_setup setup;
	struct inbox inbox;
	struct drain drain;
	struct hotplug hotplug;
	struct governor governor;
	int usual_niceness;
	uint64_t head_start_ends_ns;
	uint64_t chores_due_ns;
	uint64_t rests_until_ns; /* from BPF's messages */

	/* The window that is being filled. */
	uint64_t window_began_ns;
	uint64_t running_since_ns; /* 0 while it is stopped */
	uint64_t window_length_ns; /* up to `running_since_ns` */
	uint64_t samples_before;
	double slowest_pace;
	bool has_shed;
};

/* In recorder.c. A recorder with its options and its ticker, and as yet no sampler. */
struct error *recorder_begin(const struct recorder_options *options, struct target *target,
			     struct recorder **result);
/* Makes the parts that work with `recorder->sampler`. */
struct error *recorder_connect(struct recorder *recorder);
struct error *recorder_open_ticks(struct recorder *recorder);
/* Gives each process that BPF knows its layout. Compiles tables until `head_start_ends_ns`. */
void recorder_load_processes(struct recorder *recorder);

/* In recorder_windows.c. Leaves the sums in the maps, and a new collector in place. */
struct error *recorder_read_window(struct recorder *recorder, bool will_commit,
				   struct collector **full, struct recording *result);
struct profile *recorder_name_window(struct recorder *recorder, struct collector *full,
				     const struct naming_options *naming);
/* Lets go of files that no process has mapped since well before `time_ns`. */
void recorder_forget_before(struct recorder *recorder, uint64_t time_ns);

/* In recorder_limits.c. Returns whether the window should be closed. */
bool recorder_keep_limits(struct recorder *recorder);
