/*
 * Knows what each process has mapped, and keeps BPF's layouts in step.
 *
 * The tracker stands at one moment in time. Its owner moves it forward to the time of each message
 * from BPF before handling it, so a stack copy always meets the mappings that it was taken under.
 * Only processes that are sampled, and their children, have their files opened.
 */
#pragma once

#include "capture/host/side_band.h"
#include "capture/processes/mapping_snapshots.h"

struct process {
	uint32_t pid;
	uint32_t tid; /* a thread that was alive lately; the first may be gone */
	uint32_t parent;
	struct address_space *space;
	struct root *root; /* as last seen */
	VECTOR(struct code_file *) jit_files;
	bool is_watched;
	bool wants_snapshot;
	bool may_be_gone;
	uint64_t gone_ns; /* when we found that it was; else 0 */
};

/* Set the first three; the rest starts as zeroes. */
struct tracker {
	struct side_band *band;
	struct mapping_snapshots snapshots;
	bool follows_everyone; /* any process may be sampled */

	struct code_files files;
	struct roots roots;
	struct hash_map processes;
	pid_list wanting_snapshots;
	uint64_t now_ns;
	uint64_t blind_until_ns; /* reports from before this were lost */
};

void tracker_deinit(struct tracker *tracker);

/* Applies one event, which is later than the last. */
void tracker_apply(struct tracker *tracker, const struct side_event *event);
void tracker_unmap(struct tracker *tracker, uint32_t pid, uint64_t start, uint64_t end);
/* After lost reports: processes are read from /proc again as they are sampled. */
void tracker_forget_all(struct tracker *tracker);

/*
 * A process that is being sampled, with the files of all its mappings. BPF gets its layout at the
 * next tracker_publish(). NULL if it is too late to learn what it had mapped.
 */
struct process *tracker_watch(struct tracker *tracker, uint32_t pid, uint32_t tid);
void tracker_publish(struct tracker *tracker);

/* Forgets processes that have exited. */
void tracker_sweep(struct tracker *tracker);

/* Lets go of the files that no process maps, and that none has mapped since that time. */
void tracker_forget_files(struct tracker *tracker, uint64_t time_ns);

/* The location of an address, if the process still runs the program that it did. Else 0. */
uint64_t tracker_locate(struct tracker *tracker, uint32_t pid, uint64_t born_ns, uint64_t address);
