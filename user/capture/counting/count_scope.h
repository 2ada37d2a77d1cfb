/* How a target is counted without BPF: task by task, by cgroup, or CPU by CPU. */
#pragma once

#include "capture/host/target.h"

enum counting_scope {
	SCOPE_TASKS, /* also "every process" inside a PID namespace, which sees only its own */
	SCOPE_CGROUP,
	SCOPE_MACHINE,
};

enum counting_scope counting_scope_of(const struct target *target);

/* A process with all its threads, or one thread. */
struct subject {
	uint32_t id;
	bool is_process;
};

typedef VECTOR(struct subject) subject_list;

/* Appends what a target of SCOPE_TASKS consists of now, and sorts the list. */
void subjects_find(const struct target *target, subject_list *list);
bool subjects_have(const subject_list *list, struct subject subject);

/* Whether the processes that subjects start are part of the target. */
bool subjects_include_children(const struct target *target);
