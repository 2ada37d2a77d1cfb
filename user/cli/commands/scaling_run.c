#include "cli/commands/scaling_run.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "cli/core/stop_signals.h"

/* The loader may be busy with an unwind table when the command ends, so a thread notes the time. */
struct stopwatch {
	pthread_t thread;
	bool is_running;
	int pidfd;
	int quit_fd;
	uint64_t ended_ns;
};

static void *await_end(void *context)
{
	struct stopwatch *watch = context;
	struct pollfd waits[] = { { watch->pidfd, POLLIN, 0 }, { watch->quit_fd, POLLIN, 0 } };

	while (poll(waits, ARRAY_SIZE(waits), -1) < 0)
		continue;
	watch->ended_ns = clock_now();
	return NULL;
}

static struct error *stopwatch_start(struct stopwatch *watch, const struct target *target)
{
	watch->pidfd = fcntl(target_end_fd(target), F_DUPFD_CLOEXEC, 0);
	watch->quit_fd = eventfd(0, EFD_CLOEXEC);
	if (watch->pidfd >= 0 && watch->quit_fd >= 0)
		errno = pthread_create(&watch->thread, NULL, await_end, watch);
	watch->is_running = !errno;
	return watch->is_running ? NULL : error_create("cannot time the command: %m");
}

static void stopwatch_stop(struct stopwatch *watch)
{
	if (!watch->is_running)
		return;
	eventfd_write(watch->quit_fd, 1);
	pthread_join(watch->thread, NULL);
	watch->is_running = false;
}

static void stopwatch_deinit(struct stopwatch *watch)
{
	stopwatch_stop(watch);
	cleanup_close(&watch->pidfd);
	cleanup_close(&watch->quit_fd);
}

struct error *scaling_run_make(const struct scaling_setup *setup, struct scaling_run *run)
{
	AUTO(target) target = NULL;
	AUTO(recorder) recorder = NULL;
	CLEANUP(stopwatch_deinit) struct stopwatch watch = { .pidfd = -1, .quit_fd = -1 };
	struct recording recording;
	enum recorder_wake wake;

	TRY(target_create(&setup->target, &target));
	TRY(cores_pin(target->launch->pid, &setup->cpus, run->cores));
	TRY(recorder_create(&setup->recorder, target, &recorder));
	recorder_start(recorder);
	TRY(stopwatch_start(&watch, target));

	uint64_t began_ns = clock_now();

	TRY(launch_release(target->launch));
	TRY(recorder_run(recorder, UINT64_MAX, setup->signal_fd, &wake));
	recorder_stop(recorder);
	run->was_stopped = stop_signals_have_come(setup->signal_fd);
	if (run->was_stopped)
		return NULL;
	stopwatch_stop(&watch);
	run->seconds = (double)(watch.ended_ns - began_ns) / SECOND;
	TRY(recorder_take(recorder, &setup->naming, &recording));
	run->profile = recording.profile;
	run->status = launch_finish(target->launch);
	return NULL;
}
