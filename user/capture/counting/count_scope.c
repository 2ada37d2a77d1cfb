#include "capture/counting/count_scope.h"

#include <string.h>
#include <sys/stat.h>

#include "base/files.h"

/* The kernel's PROC_PID_INIT_INO. */
#define FIRST_PID_NAMESPACE 0xEFFFFFFC

enum count_scope count_scope_of(const struct target *target)
{
	struct stat namespace;

	if (target->kind == TARGET_CGROUP)
		return SCOPE_CGROUP;
	if (target->kind == TARGET_ALL &&
	    (stat("/proc/self/ns/pid", &namespace) || namespace.st_ino == FIRST_PID_NAMESPACE))
		return SCOPE_MACHINE;
	return SCOPE_TASKS;
}

static void add_process(void *list, uint32_t pid)
{
	vector_push((counted_task_list *)list, (struct counted_task){ pid, true });
}

static bool is_named(uint32_t pid, uint32_t tid, const char *name)
{
	AUTO_FREE char *comm = file_read_text("/proc/%u/task/%u/comm", pid, tid);

	return comm && !strncmp(comm, name, COMM_SIZE - 1);
}

static void add_named_threads(counted_task_list *list, uint32_t pid, const char *name)
{
	AUTO_FREE pid_list threads = {};

	procfs_list_threads(pid, &threads);
	vector_for_each(tid, &threads) {
		if (*tid != pid && is_named(pid, *tid, name))
			vector_push(list, (struct counted_task){ *tid, false });
	}
}

/* A NULL name matches all. */
static void add_by_name(counted_task_list *list, const char *name)
{
	AUTO_FREE pid_list everyone = {};

	procfs_list_processes(&everyone);
	vector_for_each(pid, &everyone) {
		if (*pid == (uint32_t)getpid())
			continue;
		if (!name || is_named(*pid, *pid, name))
			add_process(list, *pid);
		else
			add_named_threads(list, *pid, name);
	}
}

static int compare_tasks(const void *left, const void *right)
{
	const struct counted_task *a = left, *b = right;

	return COMPARE(a->id, b->id) ?: COMPARE(a->is_process, b->is_process);
}

void count_scope_find_tasks(const struct target *target, counted_task_list *list)
{
	size_t kept = 0;

	if (target->kind == TARGET_PROCESSES)
		target_visit_processes(target, add_process, list);
	else if (target->kind != TARGET_THREADS)
		add_by_name(list, target->options->comm);
	vector_for_each(tid, &target->options->tids)
		vector_push(list, (struct counted_task){ *tid, false });
	vector_sort(list, compare_tasks);
	vector_for_each(task, list) {
		if (!kept || compare_tasks(task, &list->items[kept - 1]))
			list->items[kept++] = *task;
	}
	list->count = kept;
}

bool counted_task_list_has(const counted_task_list *list, struct counted_task task)
{
	return list->count && bsearch(&task, list->items, list->count, sizeof(task), compare_tasks);
}

bool count_scope_includes_children(const struct target *target)
{
	return target->kind == TARGET_ALL ||
	       (target->kind == TARGET_PROCESSES && !target->options->no_inherit);
}
