#include "capture/counting/counters.h"

#include <math.h>
#include <poll.h>
#include <string.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "capture/counting/counter_files.h"
#include "capture/host/descriptors.h"

#define SHORTEST_REFRESH_INTERVAL (100 * MILLISECOND)
/*
 * A refresh reads all of /proc, which is slow on a large machine. It may use one part in this many
 * of the time.
 */
#define REFRESH_TIME_PARTS 50
/*
 * A presence clock is read just after its events, so it runs a little longer. A gap of less than
 * one part in this many is not taken for multiplexing.
 */
#define READ_SKEW_PARTS 100
/* Opening and reading thousands of counters must not wait behind the threads that they count. */
#define COUNTING_NICENESS (-10)

struct counters {
	struct target *target;
	struct counter_files files;
	counted_task_list tasks;
	bool found_target;
	struct rlimit usual_limit;
	int usual_niceness;
	struct cpu_times last_times;
	struct reading pending, latest, total;
	uint64_t read_ns, stopped_ns, refresh_due_ns;
};

static size_t event_count(const struct counters *counters)
{
	return counters->files.plan->list->events.count;
}

static void clear_reading(struct reading *reading, size_t count)
{
	free(reading->events);
	*reading = (struct reading){ .events = xcalloc(count, sizeof(*reading->events)),
				     .times = { NAN, NAN, NAN } };
}

/* Opens counters on the tasks that are new to the target, and closes those of tasks that left. */
static struct error *follow_tasks(struct counters *counters)
{
	AUTO_FREE counted_task_list before = counters->tasks, arrivals = {};

	counters->tasks = (counted_task_list){};
	count_scope_find_tasks(counters->target, &counters->tasks);
	vector_for_each(task, &counters->tasks) {
		if (!counted_task_list_has(&before, *task))
			vector_push(&arrivals, *task);
	}
	counters->found_target |= arrivals.count > 0;
	if (counters->tasks.count - arrivals.count < before.count) {
		counter_files_read(&counters->files, counters->pending.events);
		counter_files_keep(&counters->files, &counters->tasks);
	}

	size_t first = counters->files.all.count;

	TRY(counter_files_open_tasks(&counters->files, &arrivals));
	if (counters->read_ns)
		counter_files_enable(&counters->files, first);
	return arrivals.count ? descriptors_demand(DESCRIPTORS_FOR_FILE_IO) : NULL;
}

struct error *counters_create(const struct counter_plan *plan, struct target *target,
			      struct counters **result)
{
	AUTO(counters) counters = xcalloc(1, sizeof(*counters));

	/* There is a descriptor for each event of each thread. */
	getrlimit(RLIMIT_NOFILE, &counters->usual_limit);
	descriptors_raise_limit();
	counters->usual_niceness = getpriority(PRIO_PROCESS, 0);
	setpriority(PRIO_PROCESS, 0, MIN(counters->usual_niceness, COUNTING_NICENESS));
	counters->target = target;
	TRY(descriptors_demand(DESCRIPTORS_FOR_FILE_IO));
	TRY(counter_files_init(&counters->files, plan, target));
	clear_reading(&counters->pending, event_count(counters));
	clear_reading(&counters->total, event_count(counters));
	counters->found_target = count_scope_of(target) != SCOPE_TASKS;
	TRY(counters->found_target ? counter_files_open_cpus(&counters->files) :
				     follow_tasks(counters));
	TRY(descriptors_demand(DESCRIPTORS_FOR_FILE_IO));
	*result = TAKE(counters);
	return NULL;
}

void counters_destroy(struct counters *counters)
{
	if (!counters)
		return;
	counter_files_deinit(&counters->files);
	/* The next command must not inherit these. */
	setpriority(PRIO_PROCESS, 0, counters->usual_niceness);
	setrlimit(RLIMIT_NOFILE, &counters->usual_limit);
	vector_deinit(&counters->tasks);
	free(counters->pending.events);
	free(counters->latest.events);
	free(counters->total.events);
	free(counters);
}

static bool is_only_a_command(const struct target *target)
{
	return target->launch && target->kind == TARGET_PROCESSES;
}

/* Counters start and stop one by one; on average, half way through. */
static uint64_t midway_since(uint64_t began_ns)
{
	return began_ns + (clock_now() - began_ns) / 2;
}

struct error *counters_start(struct counters *counters)
{
	struct target *target = counters->target;

	counters->read_ns = clock_now();
	counters->refresh_due_ns = UINT64_MAX;
	/* A command's counters start at its exec, and its times at 0. */
	if (!is_only_a_command(target)) {
		counter_files_enable(&counters->files, 0);
		counters->read_ns = midway_since(counters->read_ns);
		counters->last_times = cpu_times_read(target);
		counters->refresh_due_ns = counters->read_ns + SHORTEST_REFRESH_INTERVAL;
	}
	return target->launch ? launch_release(target->launch) : NULL;
}

void counters_stop(struct counters *counters)
{
	counters->stopped_ns = clock_now();
	counter_files_disable(&counters->files);
	if (!is_only_a_command(counters->target))
		counters->stopped_ns = midway_since(counters->stopped_ns);
}

static void add_known(double *sum, double value)
{
	if (!isnan(value))
		*sum = (isnan(*sum) ? 0 : *sum) + fmax(value, 0);
}

static void add_times(struct cpu_times *sum, struct cpu_times times)
{
	add_known(&sum->user_s, times.user_s);
	add_known(&sum->system_s, times.system_s);
	add_known(&sum->switches, times.switches);
}

/* Called at each refresh, because the times of a task or a cgroup vanish with it. */
static void note_times(struct counters *counters)
{
	struct cpu_times now = cpu_times_read(counters->target), last = counters->last_times;

	add_times(&counters->pending.times,
		  (struct cpu_times){ now.user_s - last.user_s, now.system_s - last.system_s,
				      now.switches });
	counters->last_times = now;
}

static struct error *refresh_target(struct counters *counters)
{
	uint64_t began_ns = clock_read(CLOCK_THREAD_CPUTIME_ID);

	if (counters->target->kind == TARGET_COMM)
		TRY(follow_tasks(counters));
	note_times(counters);

	uint64_t cost_ns = clock_read(CLOCK_THREAD_CPUTIME_ID) - began_ns;

	counters->refresh_due_ns =
		clock_now() + MAX(SHORTEST_REFRESH_INTERVAL, cost_ns * REFRESH_TIME_PARTS);
	return NULL;
}

struct error *counters_wait(struct counters *counters, uint64_t deadline_ns, int fd,
			    enum counters_wake *wake)
{
	*wake = COUNTERS_DEADLINE;
	do {
		struct pollfd waits[] = { { fd, POLLIN, 0 },
					  { target_end_fd(counters->target), POLLIN, 0 } };
		uint64_t until_ns = MIN(deadline_ns, counters->refresh_due_ns),
			 now_ns = clock_now();
		uint64_t wait_ns = until_ns - MIN(until_ns, now_ns);

		ppoll(waits, ARRAY_SIZE(waits),
		      &(struct timespec){ (time_t)(wait_ns / SECOND), (long)(wait_ns % SECOND) },
		      NULL);
		if (waits[0].revents)
			*wake = COUNTERS_DESCRIPTOR;
		else if (target_has_ended(counters->target))
			*wake = COUNTERS_TARGET_ENDED;
		else if (clock_now() >= counters->refresh_due_ns)
			TRY(refresh_target(counters));
	} while (*wake == COUNTERS_DEADLINE && clock_now() < deadline_ns);
	return NULL;
}

static void ignore_read_skew(struct event_reading *event)
{
	if (event->running_ns >= event->enabled_ns - event->enabled_ns / READ_SKEW_PARTS)
		event->enabled_ns = event->running_ns;
}

struct readings counters_read(struct counters *counters)
{
	struct reading *latest = &counters->latest, *total = &counters->total;
	uint64_t now_ns = counters->stopped_ns ?: clock_now();

	counter_files_read(&counters->files, counters->pending.events);
	note_times(counters);
	free(latest->events);
	*latest = counters->pending;
	counters->pending.events = NULL;
	clear_reading(&counters->pending, event_count(counters));
	latest->elapsed_s = (double)(now_ns - counters->read_ns) / SECOND;
	counters->read_ns = now_ns;

	total->elapsed_s += latest->elapsed_s;
	add_times(&total->times, latest->times);
	for (size_t i = 0; i < event_count(counters); i++) {
		if (counters->files.uses_presence)
			ignore_read_skew(&latest->events[i]);
		total->events[i].count += latest->events[i].count;
		total->events[i].enabled_ns += latest->events[i].enabled_ns;
		total->events[i].running_ns += latest->events[i].running_ns;
		total->events[i].has_failed |= latest->events[i].has_failed;
	}
	return (struct readings){ latest, total };
}

bool counters_found_target(const struct counters *counters)
{
	return counters->found_target;
}
