/*
 * Opens each kind of event. Counting events are also run and read, because in a virtual machine
 * they may open and yet stay at 0.
 */
#include <errno.h>
#include <linux/hw_breakpoint.h>
#include <sched.h>

#include "capture/counting/counter_plan.h"
#include "capture/doctor/check.h"
#include "capture/events/topdown_events.h"
#include "capture/host/kernel_error.h"
#include "capture/host/perf_ring.h"

#define PERIOD 100000
#define WRITES 100000

#define NO_PMU_REMEDY "In a virtual machine, turn on the virtual PMU, or use bare metal."

static const struct event_place this_thread = { .cpu = -1, .group_fd = -1 };

static void write_often(volatile uint64_t *word, unsigned int times)
{
	while (times--)
		*word = times;
}

static uint64_t read_count(int fd)
{
	uint64_t count;

	return read(fd, &count, sizeof(count)) == sizeof(count) ? count : 0;
}

/* The result of opening and running one event. */
struct trial {
	int failure; /* an errno, or 0 */
	bool has_counted;
	unsigned int precision;
};

/* On a hybrid CPU, it is enough that one kind of core serves. `extra` adds to the attributes. */
static struct trial try_event(const char *spelling, struct perf_event_attr extra)
{
	AUTO(event_list) list = event_list_create(NULL);
	AUTO(error) unknown = event_list_parse(list, spelling);
	struct trial trial = { .failure = ENOENT };
	uint64_t word;

	vector_for_each(event, &list->events) {
		event->attr.sample_period = extra.sample_period;
		event->attr.sample_type = extra.sample_type;
		event->attr.branch_sample_type = extra.branch_sample_type;

		AUTO_CLOSE int fd = event_open(event, this_thread);

		if (fd < 0) {
			trial.failure = trial.failure ? errno : 0;
			continue;
		}
		write_often(&word, WRITES);
		trial.failure = 0;
		trial.has_counted |= read_count(fd) > 0;
		trial.precision = MAX(trial.precision, event->attr.precise_ip);
	}
	return trial;
}

static struct trial try_counting(const char *spelling)
{
	return try_event(spelling, (struct perf_event_attr){});
}

static void conclude_refused(struct check *check, int failure, const char *what)
{
	errno = failure;
	check_take_failure(check, counting_error_explain(what));
}

/* If there are no hardware counters, sets the check's result and returns true. */
static bool lacks_counters(struct check *check)
{
	struct trial trial = try_counting("cycles:u");

	if (is_permission_error(trial.failure))
		check_conclude(check, CHECK_NOT_TRIED, "counting is refused");
	else if (!trial.has_counted)
		check_conclude(check, CHECK_ABSENT, "needs hardware counters");
	return !trial.has_counted;
}

void check_counting(struct check *check)
{
	struct trial own = try_counting("task-clock:u");
	const struct perf_event_attr clock = { .type = PERF_TYPE_SOFTWARE, .disabled = 1 };
	AUTO_CLOSE int whole_cpu = perf_event_open(&clock, -1, sched_getcpu(), -1);

	if (own.failure)
		conclude_refused(check, own.failure, "task-clock");
	else if (whole_cpu >= 0)
		check_conclude(check, CHECK_WORKS, "any process, in user space and in the kernel");
	else
		check_advise(
			check_conclude(check, CHECK_LIMITED, "only your own processes%s",
				       try_counting("task-clock").failure ? ", in user space" : ""),
			"Run it with sudo for the rest.");
}

void check_watchpoints(struct check *check)
{
	uint64_t word;
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_BREAKPOINT,
		.bp_type = HW_BREAKPOINT_W,
		.bp_addr = (uintptr_t)&word,
		.bp_len = sizeof(word),
		.sample_period = 1,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};
	AUTO_CLOSE int fd = perf_event_open(&attr, 0, -1, -1);
	int failure = fd < 0 ? errno : 0;

	write_often(&word, 1);
	if (is_permission_error(failure))
		check_conclude(check, CHECK_NOT_TRIED, "counting is refused");
	else if (read_count(fd))
		check_conclude(check, CHECK_WORKS,
			       "where c2c may record, it can find a line's writers");
	else
		check_conclude(check, CHECK_ABSENT, "c2c may miss writers that do not stall");
}

void check_hardware_counters(struct check *check)
{
	struct trial cycles = try_counting("cycles:u");

	if (is_permission_error(cycles.failure))
		check_conclude(check, CHECK_NOT_TRIED, "counting is refused");
	else if (!cycles.has_counted)
		check_advise(
			check_conclude(check, CHECK_ABSENT, "%s, so stat gives no IPC",
				       cycles.failure ? "there is no PMU" : "cycles stay at 0"),
			NO_PMU_REMEDY);
	else if (!try_counting("instructions:u").has_counted)
		check_conclude(check, CHECK_LIMITED, "cycles count, but instructions do not");
	else
		check_conclude(check, CHECK_WORKS, "cycles and instructions count");
}

void check_hardware_sampling(struct check *check)
{
	if (lacks_counters(check))
		return;

	struct trial trial =
		try_event("cycles:uP", (struct perf_event_attr){ .sample_period = PERIOD });

	if (trial.failure)
		check_conclude(check, CHECK_ABSENT, "the PMU cannot interrupt; cpu-clock serves");
	else if (trial.precision)
		check_conclude(check, CHECK_WORKS, "precise, up to :%.*s", (int)trial.precision,
			       "ppp");
	else
		check_conclude(check, CHECK_WORKS, "not precise: a sample may land a little late");
}

void check_memory_sampling(struct check *check)
{
	static const char *const spellings[] = { "mem-stores:uP", "ibs_op//" };
	const struct perf_event_attr extra = {
		.sample_period = PERIOD,
		.sample_type = PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC,
	};
	bool is_denied = false;

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		struct trial trial = try_event(spellings[i], extra);

		if (!trial.failure && (i || trial.precision)) {
			check_conclude(check, CHECK_WORKS, "by %s", i ? "IBS" : "PEBS");
			return;
		}
		is_denied |= is_permission_error(trial.failure);
	}
	if (is_denied)
		conclude_refused(check, EACCES, "memory accesses");
	else
		check_conclude(check, CHECK_ABSENT,
			       "needs PEBS or IBS; c2c uses the timer instead");
}

void check_branch_stacks(struct check *check)
{
	const struct perf_event_attr extra = {
		.sample_period = PERIOD,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_CALL_STACK,
	};

	if (lacks_counters(check))
		return;
	if (try_event("cycles:u", extra).failure)
		check_conclude(check, CHECK_ABSENT, "the CPU keeps no call stack; tables serve");
	else
		check_conclude(check, CHECK_WORKS, "for --unwind lbr");
}

void check_topdown(struct check *check)
{
	AUTO(event_list) list = event_list_create(NULL);

	if (lacks_counters(check) || check_take_failure(check, topdown_events_add(list, false)))
		return;
	if (list->events.count && event_can_be_counted(&list->events.items[0]))
		check_conclude(check, CHECK_WORKS, "for stat --topdown");
	else
		check_conclude(check, CHECK_ABSENT, "this CPU has no events for it");
}
