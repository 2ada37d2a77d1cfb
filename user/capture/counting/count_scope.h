/* How a target is counted without BPF: task by task, by cgroup, or CPU by CPU. */
#pragma once

#include "capture/host/target.h"

enum count_scope {
	SCOPE_TASKS, /* also "every process" inside a PID namespace, which sees only its own */
	SCOPE_CGROUP,
	SCOPE_MACHINE,
};

enum count_scope count_scope_of(const struct target *target);

/* A process with all its threads, or one thread. */
struct counted_task {
	uint32_t id;
	bool is_process;
};

typedef VECTOR(struct counted_task) counted_task_list;

/* Appends what a target of SCOPE_TASKS consists of now, and sorts the list. */
void count_scope_find_tasks(const struct target *target, counted_task_list *list);
bool counted_task_list_has(const counted_task_list *list, struct counted_task task);

/* Whether child processes are counted as part of the target. */
bool count_scope_includes_children(const struct target *target);
