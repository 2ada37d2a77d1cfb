#include "capture/recorder.h"

#include <inttypes.h>
#include <math.h>
#include <poll.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "capture/drain.h"
#include "capture/inbox.h"
#include "capture/ticker.h"

#define CHORE_INTERVAL (250 * MILLISECOND)
/* Time spent on the tables of running targets before sampling. The rest are compiled on demand. */
#define HEAD_START (300 * MILLISECOND)
/* Samples wait for the loader, so it must not wait behind a busy target. */
#define LOADER_NICENESS (-10)

struct recorder {
	struct target *target;
	struct sampler *sampler;
	struct ticker *ticker;
	struct tracker tracker;
	struct inbox inbox;
	struct drain drain;
	int usual_niceness;
	uint64_t head_start_ends_ns;
	uint64_t chores_due_ns;
	uint64_t window_began_ns;
	uint64_t stopped_ns;
};

/* We hold a descriptor for each mapped file and two for each CPU. */
static void allow_many_descriptors(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_NOFILE, &limit);
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

static struct error *open_cpus(struct recorder *recorder)
{
	struct cpu_list online;

	TRY(cpu_list_online(&online));
	cpu_list_for_each(cpu, &online) {
		TRY(side_band_open_cpu(recorder->tracker.band, cpu));
		if (target_wants_cpu(recorder->target, cpu))
			TRY(ticker_open_cpu(recorder->ticker, cpu, recorder->sampler,
					    recorder->tracker.band));
	}
	return NULL;
}

static void enlist_process(void *context, uint32_t pid)
{
	struct recorder *recorder = context;
	const struct sampler_settings *settings = &recorder->sampler->settings;
	bool is_held = recorder->target->launch;

	if (!sampler_add_process(recorder->sampler, pid, is_held))
		recorder->sampler->bpf->bss->unfollowed_children++;
	if (!settings->user_stacks)
		return;
	inbox_handle(&recorder->inbox);

	const struct process *process = tracker_watch(&recorder->tracker, pid, pid);

	if (!process || is_held || settings->method == UNWIND_FRAME_POINTERS)
		return;
	vector_for_each(mapping, &process->space->mappings) {
		if (clock_now() < recorder->head_start_ends_ns)
			code_file_table(mapping->file);
	}
}

struct error *recorder_create(const struct recorder_options *options, struct target *target,
			      struct recorder **result)
{
	AUTO(recorder) recorder = xcalloc(1, sizeof(*recorder));
	struct tracker *tracker = &recorder->tracker;
	struct inbox *inbox = &recorder->inbox;

	allow_many_descriptors();
	recorder->target = target;
	recorder->usual_niceness = getpriority(PRIO_PROCESS, 0);
	TRY(ticker_create(&options->ticker, &recorder->ticker));
	TRY(sampler_create(&options->sampler, target, &recorder->sampler));
	recorder->drain.sampler = tracker->layouts.sampler = recorder->sampler;
	tracker->follows_everyone = !target->pids.count && !options->sampler.no_user_stacks;
	TRY(side_band_create(&tracker->band));
	TRY(open_cpus(recorder));
	inbox->tracker = tracker;
	inbox->cgroups = cgroup_names_create();
	inbox->collector = collector_create(&tracker->files, inbox->cgroups);
	TRY(inbox_open(inbox));
	recorder->head_start_ends_ns = clock_now() + HEAD_START;
	target_visit_processes(target, enlist_process, recorder);
	inbox_handle(inbox);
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
	cgroup_names_destroy(recorder->inbox.cgroups);
	tracker_deinit(&recorder->tracker);
	side_band_destroy(recorder->tracker.band);
	sampler_destroy(recorder->sampler);
	free(recorder);
}

const struct ticker_event *recorder_event(const struct recorder *recorder)
{
	return ticker_event(recorder->ticker);
}

void recorder_start(struct recorder *recorder)
{
	setpriority(PRIO_PROCESS, 0, MIN(recorder->usual_niceness, LOADER_NICENESS));
	recorder->window_began_ns = clock_now();
	ticker_set_running(recorder->ticker, true);
}

void recorder_stop(struct recorder *recorder)
{
	ticker_set_running(recorder->ticker, false);
	recorder->stopped_ns = clock_now();
	setpriority(PRIO_PROCESS, 0, recorder->usual_niceness);
}

enum {
	WAIT_CALLER,
	WAIT_TARGET,
	WAIT_MESSAGES,
	WAIT_SIDE_BAND,
	WAIT_COUNT
};

static void wait_until(const struct recorder *recorder, uint64_t time_ns, int fd,
		       struct pollfd *waits)
{
	uint64_t wait = time_ns - MIN(time_ns, clock_now());

	waits[WAIT_CALLER] = (struct pollfd){ fd, POLLIN, 0 };
	waits[WAIT_TARGET] = (struct pollfd){ target_end_fd(recorder->target), POLLIN, 0 };
	waits[WAIT_MESSAGES] = (struct pollfd){ inbox_fd(&recorder->inbox), POLLIN, 0 };
	waits[WAIT_SIDE_BAND] = (struct pollfd){ side_band_fd(recorder->tracker.band), POLLIN, 0 };
	ppoll(waits, WAIT_COUNT,
	      &(struct timespec){ (time_t)(wait / SECOND), (long)(wait % SECOND) }, NULL);
}

/* Returns whether they were due. */
static bool do_chores(struct recorder *recorder)
{
	if (clock_now() < recorder->chores_due_ns)
		return false;
	tracker_sweep(&recorder->tracker);
	recorder->chores_due_ns = clock_now() + CHORE_INTERVAL;
	return true;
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
		inbox_handle(&recorder->inbox);
		if (drain_is_due(&recorder->drain))
			TRY(drain_run(&recorder->drain, recorder->inbox.collector));
		if ((do_chores(recorder) || waits[WAIT_TARGET].revents) &&
		    target_has_ended(recorder->target))
			*wake = WAKE_TARGET_ENDED;
		else if (waits[WAIT_CALLER].revents)
			*wake = WAKE_DESCRIPTOR;
	}
	return NULL;
}

static void note_shortfalls(struct recorder *recorder, struct profile *profile)
{
	uint64_t unfollowed = __atomic_exchange_n(&recorder->sampler->bpf->bss->unfollowed_children,
						  0, __ATOMIC_RELAXED);
	double throttled_s = (double)recorder->inbox.throttled_ns / SECOND;
	uint64_t missed = llround(throttled_s * profile->frequency);

	if (missed)
		profile_add_loss(profile, "throttled_estimate", missed);
	if (throttled_s && !profile->frequency)
		profile_add_note(profile,
				 "The kernel throttled sampling for %.3f s. Raise --period.",
				 throttled_s);
	if (unfollowed)
		profile_add_note(profile,
				 "%" PRIu64 " processes were too many to follow, and have "
				 "no samples. Use --cgroup.",
				 unfollowed);
	if (recorder->tracker.layouts.ran_out)
		profile_add_note(profile, "Some unwind tables did not fit in the kernel, so their "
					  "samples took the costlier copy path.");
}

static void describe_window(struct recorder *recorder, struct profile *profile, uint64_t ended_ns)
{
	const struct ticker_event *event = recorder_event(recorder);

	profile->event = profile_add_string(profile, event->name);
	profile->weight_unit =
		profile_add_string(profile, event->is_clock ? "nanoseconds" : "count");
	profile->frequency = event->frequency;
	profile->duration_ns = ended_ns - recorder->window_began_ns;
	profile->start_ns = clock_read(CLOCK_REALTIME) - (clock_now() - recorder->window_began_ns);
	note_shortfalls(recorder, profile);
}

struct error *recorder_take(struct recorder *recorder, const struct naming_options *naming,
			    struct recording *result)
{
	struct inbox *inbox = &recorder->inbox;
	uint64_t ended_ns = recorder->stopped_ns ?: clock_now();

	TRY(drain_run(&recorder->drain, inbox->collector));
	while (!inbox_handle(inbox) && recorder->tracker.now_ns < ended_ns)
		continue;

	AUTO(collector) full = inbox->collector;

	describe_window(recorder, collector_profile(full), ended_ns);
	*result = (struct recording){ collector_finish(full, naming), inbox->copied };
	inbox->collector = collector_create(&recorder->tracker.files, inbox->cgroups);
	inbox->copied = inbox->throttled_ns = 0;
	recorder->window_began_ns = ended_ns;
	return NULL;
}
