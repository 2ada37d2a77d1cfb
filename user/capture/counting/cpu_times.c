#include "capture/counting/cpu_times.h"

#include <math.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/files.h"
#include "base/text.h"

static const struct cpu_times unknown = { NAN, NAN, NAN };

/* Skips `skipped` words, then reads `count` times in clock ticks as seconds. */
static void read_ticks(char *text, int skipped, double *seconds, int count)
{
	for (int i = 0; text && i < skipped; i++)
		text = strchr(text + 1, ' ');
	for (int i = 0; i < count; i++)
		seconds[i] = text ? strtod(text, &text) / (double)sysconf(_SC_CLK_TCK) : 0;
}

static struct cpu_times read_tasks(const struct target *target)
{
	enum {
		USER,
		SYSTEM,
		CHILDREN_USER,
		CHILDREN_SYSTEM,
		FIELD_COUNT,
		FIELDS_AFTER_NAME = 12
	};
	AUTO_FREE counted_task_list tasks = {};
	struct cpu_times times = { .switches = NAN };
	bool has_children = count_scope_includes_children(target);
	double fields[FIELD_COUNT];

	count_scope_find_tasks(target, &tasks);
	vector_for_each(task, &tasks) {
		AUTO_FREE char *text =
			task->is_process ?
				file_read_text("/proc/%u/stat", task->id) :
				file_read_text("/proc/%u/task/%u/stat", task->id, task->id);

		read_ticks(text ? strrchr(text, ')') : NULL, FIELDS_AFTER_NAME, fields,
			   FIELD_COUNT);
		times.user_s += fields[USER] + (has_children ? fields[CHILDREN_USER] : 0);
		times.system_s += fields[SYSTEM] + (has_children ? fields[CHILDREN_SYSTEM] : 0);
	}
	return times;
}

static double seconds_of(struct timeval time)
{
	return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* Finer than /proc. Only the bare system call gives the usage and leaves the child unreaped. */
static bool read_ended_command(pid_t pid, struct cpu_times *times)
{
	siginfo_t end = {};
	struct rusage usage;

	if (syscall(SYS_waitid, P_PID, pid, &end, WEXITED | WNOHANG | WNOWAIT, &usage) ||
	    !end.si_pid)
		return false;
	*times = (struct cpu_times){ seconds_of(usage.ru_utime), seconds_of(usage.ru_stime),
				     (double)(usage.ru_nvcsw + usage.ru_nivcsw) };
	return true;
}

static double read_microseconds(const char *text, const char *label)
{
	const char *found = text ? strstr(text, label) : NULL;

	return found ? strtod(found + strlen(label), NULL) / 1e6 : NAN;
}

static struct cpu_times read_cgroup(int fd)
{
	AUTO_FREE char *text = file_read_text("/proc/self/fd/%d/cpu.stat", fd);

	return (struct cpu_times){ read_microseconds(text, "\nuser_usec "),
				   read_microseconds(text, "\nsystem_usec "), NAN };
}

static struct cpu_times read_machine(const struct target *target)
{
	enum {
		USER,
		NICE,
		SYSTEM,
		IDLE,
		WAITING,
		HARD_INTERRUPTS,
		SOFT_INTERRUPTS,
		FIELD_COUNT
	};
	AUTO_FREE char *text = file_read_text("/proc/stat");
	struct cpu_times times = { .switches = NAN };
	double fields[FIELD_COUNT];

	if (!text)
		return unknown;
	for (char *line = text; (line = strstr(line, "\ncpu"));) {
		unsigned long cpu = strtoul(line + strlen("\ncpu"), &line, 10);

		if (cpu >= CPU_LIMIT || !target_wants_cpu(target, cpu))
			continue;
		read_ticks(line, 0, fields, FIELD_COUNT);
		times.user_s += fields[USER] + fields[NICE];
		times.system_s +=
			fields[SYSTEM] + fields[HARD_INTERRUPTS] + fields[SOFT_INTERRUPTS];
	}
	return times;
}

struct cpu_times cpu_times_read(const struct target *target)
{
	enum count_scope scope = count_scope_of(target);
	struct cpu_times times;

	if (scope == SCOPE_MACHINE)
		return read_machine(target);
	if (target->options->has_cpus)
		return unknown;
	if (scope == SCOPE_CGROUP)
		return read_cgroup(target->cgroup_fd);
	if (target->launch && target->kind == TARGET_PROCESSES && !target->options->no_inherit &&
	    read_ended_command(target->launch->pid, &times))
		return times;
	return read_tasks(target);
}
