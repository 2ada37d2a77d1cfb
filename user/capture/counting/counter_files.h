/*
 * The descriptors behind a set of counters, and the sums of what they read.
 *
 * The kernel takes a task's event as enabled whenever the task runs, even on a CPU where the event
 * cannot count: one outside --cpu, or a core of the other kind. Scaling by that time would invent
 * counts. So in those cases a dummy event on each CPU, a "presence clock", tells how long the
 * task was there.
 */
#pragma once

#include "capture/counting/counters.h"

struct counter_file;

struct counter_files {
	const struct counter_plan *plan;
	const struct target *target;
	struct cpu_list cpus; /* online and wanted */
	bool splits_tasks;    /* a task has a counter on each CPU, not one that follows it */
	bool uses_presence;
	VECTOR(struct counter_file) all; /* a group's are adjacent, the leader first */
};

struct error *counter_files_init(struct counter_files *files, const struct counter_plan *plan,
				 const struct target *target);
void counter_files_deinit(struct counter_files *files);

/* For SCOPE_CGROUP and SCOPE_MACHINE. */
struct error *counter_files_open_cpus(struct counter_files *files);
/* A task that has gone is no error. */
struct error *counter_files_open_tasks(struct counter_files *files, const counted_task_list *tasks);
/* Closes the descriptors of every task that is not in `tasks`. */
void counter_files_keep(struct counter_files *files, const counted_task_list *tasks);

/* Enables the groups from index `first` of `all` on. */
void counter_files_enable(const struct counter_files *files, size_t first);
void counter_files_disable(const struct counter_files *files);

/* Adds what was counted since the last call to `sums`, which has an item for each event. */
void counter_files_read(struct counter_files *files, struct event_reading *sums);
