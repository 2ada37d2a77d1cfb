/* Sets a recording up, and does the loader's work while it runs. */
#include <inttypes.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "binary/symbols/kallsyms.h"
#include "capture/collect/existing_waiters.h"
#include "capture/host/descriptors.h"
#include "capture/host/kernel_safety.h"
#include "capture/recorder/recorder_parts.h"

#define CHORE_INTERVAL (250 * MILLISECOND)
#define COUNTING_INTERVAL (10 * MILLISECOND)
/*
 * Time spent on the tables of running targets before sampling; the rest are compiled on demand.
 * Many are never needed, but without its table a stack that no copy can hold would be cut short.
 */
#define HEAD_START (300 * MILLISECOND)
/* Samples wait for the loader, so it must not wait behind a busy target. */
#define LOADER_NICENESS (-10)
/* Of --max-memory. */
#define MAP_SHARE 0.35
/* For BPF maps, programs and links. */
#define SAMPLER_DESCRIPTORS 64

struct error *recorder_begin(const struct recorder_options *options, struct target *target,
			     struct recorder **result)
{
	struct recorder *recorder = *result = xcalloc(1, sizeof(*recorder));
	struct ticker_options *ticker = &recorder->options.ticker;

	recorder->options = *options;
	recorder->target = target;
	recorder->tracker.snapshots.catalog_fd = -1;
	recorder->usual_niceness = getpriority(PRIO_PROCESS, 0);
	recorder->slowest_pace = recorder->governor.pace = 1;
	recorder->governor.share = options->max_overhead * (double)sysconf(_SC_NPROCESSORS_ONLN);
	ticker->records_branches = options->sampler.method == UNWIND_BRANCHES;
	ticker->is_silent = options->time == TIME_OFF_CPU;
	if (options->time != TIME_ON_CPU)
		ticker->event = "cpu-clock";
	descriptors_raise_limit();
	TRY(descriptors_demand(SAMPLER_DESCRIPTORS + DESCRIPTORS_IN_RESERVE));
	return ticker_create(ticker, &recorder->ticker);
}

static struct sampler_options settle_sampler_options(const struct recorder *recorder)
{
	const struct recorder_options *options = &recorder->options;
	const struct ticker_event *event = ticker_event(recorder->ticker);
	struct sampler_options sampler = options->sampler;

	sampler.map_budget = (uint64_t)((double)options->max_memory * MAP_SHARE);
	sampler.counter_count = ticker_counters(recorder->ticker)->count;
	sampler.precise |= event->precision > 0;
	sampler.waits = options->time != TIME_ON_CPU;
	sampler.rate = sampler.waits ? 0 : event->frequency;
	sampler.is_unattended = options->is_unattended;
	sampler.timed = options->is_timed || options->max_overhead;
	sampler.finds_targets = sampler.waits || options->is_unattended;
	return sampler;
}

static void set_up_collectors(struct recorder *recorder)
{
	const struct sampler_settings *settings = &recorder->sampler->settings;
	const struct tick_counters *counters = ticker_counters(recorder->ticker);
	struct collector_setup *setup = &recorder->setup;

	*setup = (struct collector_setup){ .tracker = &recorder->tracker,
					   .cgroups = cgroup_names_create(),
					   .counter_names = counters->names,
					   .counter_count = counters->count,
					   .sums_time = settings->waits,
					   .has_kernel_stacks = settings->kernel_stacks };
	if (settings->waits && settings->kernel_stacks)
		setup->scheduler = kallsyms_scheduler_text("/proc/kallsyms");
}

struct error *recorder_connect(struct recorder *recorder)
{
	const struct sampler_settings *settings = &recorder->sampler->settings;
	struct tracker *tracker = &recorder->tracker;
	struct inbox *inbox = &recorder->inbox;

	recorder->drain.sampler = recorder->sampler;
	mapping_snapshots_init(&tracker->snapshots, recorder->sampler);
	tracker->follows_everyone = settings->user_stacks && settings->target != TARGET_PROCESSES &&
				    settings->target != TARGET_THREADS;
	TRY(side_band_create(&tracker->band));
	TRY(hotplug_init(&recorder->hotplug, tracker->band));
	set_up_collectors(recorder);
	inbox->tracker = tracker;
	inbox->cgroups = recorder->setup.cgroups;
	inbox->collector = collector_create(&recorder->setup);
	recorder->window_began_ns = clock_now();
	recorder->head_start_ends_ns =
		recorder->options.is_unattended ? UINT64_MAX : clock_now() + HEAD_START;
	return inbox_open(inbox);
}

static struct error *open_tick(void *context, unsigned int cpu)
{
	struct recorder *recorder = context;

	if (!target_wants_cpu(recorder->target, cpu))
		return NULL;
	return ticker_open_cpu(recorder->ticker, cpu, recorder->sampler, recorder->tracker.band);
}

struct error *recorder_open_ticks(struct recorder *recorder)
{
	return hotplug_open_each(&recorder->hotplug, open_tick, recorder);
}

static void load_process(struct recorder *recorder, uint32_t pid, bool compiles)
{
	const struct sampler_settings *settings = &recorder->sampler->settings;

	if (!settings->user_stacks)
		return;
	inbox_handle(&recorder->inbox);

	const struct process *process = tracker_watch(&recorder->tracker, pid, pid);

	if (!process || !compiles || settings->method == UNWIND_FRAME_POINTERS)
		return;
	vector_for_each(mapping, &process->space->mappings) {
		if (!mapping->file->loaded.first_unit && clock_now() < recorder->head_start_ends_ns)
			code_file_table(mapping->file);
	}
}

static void enlist_process(void *context, uint32_t pid)
{
	struct recorder *recorder = context;
	bool is_held = recorder->target->launch;

	if (!sampler_add_process(recorder->sampler, pid, is_held))
		recorder->sampler->state->unfollowed_children++;
	load_process(recorder, pid, !is_held);
}

void recorder_load_processes(struct recorder *recorder)
{
	AUTO_FREE pid_list pids = {};

	sampler_list_processes(recorder->sampler, &pids);
	vector_for_each(pid, &pids)
		load_process(recorder, *pid, true);
	inbox_handle(&recorder->inbox);
}

struct error *recorder_create(const struct recorder_options *options, struct target *target,
			      struct recorder **result)
{
	AUTO(recorder) recorder = NULL;

	if (options->time != TIME_ON_CPU && target->options->has_cpus)
		return error_usage("a waiting thread is on no CPU, so --cpu does not apply");
	if (!options->allows_unsafe_kernel)
		TRY(kernel_safety_check());
	TRY(recorder_begin(options, target, &recorder));

	struct sampler_options sampler = settle_sampler_options(recorder);

	TRY(sampler_create(&sampler, target, &recorder->sampler));
	TRY(recorder_connect(recorder));
	TRY(recorder_open_ticks(recorder));
	TRY(descriptors_demand(DESCRIPTORS_IN_RESERVE));
	recorder->sampler->state->loader_pid = options->is_unattended ? 0 : getpid();
	target_visit_processes(target, enlist_process, recorder);
	if (sampler.finds_targets)
		TRY(existing_waiters_read(&recorder->inbox));
	if (options->is_unattended)
		recorder_load_processes(recorder);
	inbox_handle(&recorder->inbox);
	recorder->window_began_ns = clock_now();
	*result = TAKE(recorder);
	return NULL;
}

void recorder_destroy(struct recorder *recorder)
{
	if (!recorder)
		return;
	ticker_destroy(recorder->ticker);
	inbox_deinit(&recorder->inbox);
	collector_destroy(recorder->inbox.collector);
	cgroup_names_destroy(recorder->setup.cgroups);
	drain_deinit(&recorder->drain);
	tracker_deinit(&recorder->tracker);
	side_band_destroy(recorder->tracker.band);
	sampler_destroy(recorder->sampler);
	free(recorder);
}

char *recorder_describe(const struct recorder *recorder)
{
	const struct ticker_event *event = ticker_event(recorder->ticker);
	const char *waits = recorder->options.time == TIME_WALL ? "every wait, and " : "";

	if (recorder->options.time == TIME_OFF_CPU)
		return xstrdup("every wait");
	if (event->frequency)
		return xasprintf("%s%s at %g Hz", waits, event->name, event->frequency);
	return xasprintf("%s every %" PRIu64, event->name, event->period);
}

void recorder_start(struct recorder *recorder)
{
	struct sampler_state *state = recorder->sampler->state;

	setpriority(PRIO_PROCESS, 0, MIN(recorder->usual_niceness, LOADER_NICENESS));
	recorder->running_since_ns = recorder->running_since_ns ?: clock_now();
	state->counting_since_ns = MIN(state->counting_since_ns, recorder->running_since_ns);
	ticker_set_running(recorder->ticker, true);
}

void recorder_stop(struct recorder *recorder)
{
	if (!recorder->running_since_ns)
		return;
	ticker_set_running(recorder->ticker, false);
	sampler_run(recorder->sampler, PROGRAM_COUNT_OPEN_WAITS, NULL, 0);
	recorder->sampler->state->counting_since_ns = UINT64_MAX;
	recorder->window_length_ns += clock_now() - recorder->running_since_ns;
	recorder->running_since_ns = 0;
	setpriority(PRIO_PROCESS, 0, recorder->usual_niceness);
}

enum {
	WAIT_CALLER,
	WAIT_TARGET,
	WAIT_MESSAGES,
	WAIT_SIDE_BAND,
	WAIT_COUNT
};

/* A descriptor that is resting is left out of the wait, which then ends when the rest does. */
static struct pollfd unless_resting(int fd, uint64_t rests_until_ns, uint64_t *wake_ns)
{
	if (clock_now() >= rests_until_ns)
		return (struct pollfd){ fd, POLLIN, 0 };
	*wake_ns = MIN(*wake_ns, rests_until_ns);
	return (struct pollfd){ .fd = -1 };
}

static void wait_until(const struct recorder *recorder, uint64_t time_ns, int fd,
		       struct pollfd *waits)
{
	const struct inbox *inbox = &recorder->inbox;

	waits[WAIT_CALLER] = (struct pollfd){ fd, POLLIN, 0 };
	waits[WAIT_TARGET] = (struct pollfd){ target_end_fd(recorder->target), POLLIN, 0 };
	waits[WAIT_MESSAGES] = unless_resting(inbox->ring.fd, recorder->rests_until_ns, &time_ns);
	waits[WAIT_SIDE_BAND] = unless_resting(side_band_fd(recorder->tracker.band),
					       inbox->band_rests_until_ns, &time_ns);

	uint64_t now = clock_now(), wait = time_ns - MIN(time_ns, now);

	if (recorder->options.max_samples)
		wait = MIN(wait, COUNTING_INTERVAL);
	ppoll(waits, WAIT_COUNT,
	      &(struct timespec){ (time_t)(wait / SECOND), (long)(wait % SECOND) }, NULL);
}

/* Returns whether they were due. */
static bool do_chores(struct recorder *recorder)
{
	if (clock_now() < recorder->chores_due_ns)
		return false;
	hotplug_check(&recorder->hotplug);
	tracker_sweep(&recorder->tracker);
	recorder->chores_due_ns = clock_now() + CHORE_INTERVAL;
	return true;
}

/*
 * A loader that each copy woke would run just after every tick and never at one, so a target on its
 * CPU would get the samples for its time too. It comes back at a random point of a later period.
 */
static void rest_after_copies(struct recorder *recorder)
{
	double frequency = ticker_event(recorder->ticker)->frequency;

	if (frequency < SLOW_RATE || recorder->options.time != TIME_ON_CPU)
		return;

	uint32_t period = (uint32_t)(SECOND / frequency);

	recorder->rests_until_ns = clock_now() + period + arc4random_uniform(period);
}

static struct error *take_in(struct recorder *recorder, bool drains)
{
	uint64_t copied = recorder->inbox.copied;

	if (inbox_handle(&recorder->inbox) && recorder->inbox.copied > copied)
		rest_after_copies(recorder);
	if (drains || drain_is_due(&recorder->drain)) {
		TRY(drain_read(&recorder->drain, true, recorder->inbox.collector));
		TRY(drain_commit(&recorder->drain));
	}
	recorder->sampler->state->held_by_loader = collector_amount(recorder->inbox.collector);
	return NULL;
}

struct error *recorder_peek(struct recorder *recorder, const struct profile **window)
{
	*window = collector_profile(recorder->inbox.collector);
	return take_in(recorder, true);
}

static bool has_enough_samples(const struct recorder *recorder)
{
	return recorder->options.max_samples &&
	       sampler_totals(recorder->sampler).entered - recorder->samples_before >=
		       recorder->options.max_samples;
}

struct error *recorder_run(struct recorder *recorder, uint64_t deadline_ns, int fd,
			   enum recorder_wake *wake)
{
	struct pollfd waits[WAIT_COUNT];

	*wake = WAKE_DEADLINE;
	while (*wake == WAKE_DEADLINE && clock_now() < deadline_ns) {
		uint64_t redraw_ns = ticker_tend(recorder->ticker);

		wait_until(recorder, MIN(MIN(redraw_ns, recorder->chores_due_ns), deadline_ns), fd,
			   waits);
		TRY(take_in(recorder, false));

		bool did_chores = do_chores(recorder);

		if ((did_chores || waits[WAIT_TARGET].revents) &&
		    target_has_ended(recorder->target))
			*wake = WAKE_TARGET_ENDED;
		else if ((did_chores && recorder_keep_limits(recorder)) ||
			 has_enough_samples(recorder))
			*wake = WAKE_WINDOW_FULL;
		else if (waits[WAIT_CALLER].revents)
			*wake = WAKE_DESCRIPTOR;
	}
	return NULL;
}
