/* Records this very process for a moment, as `record --pid` would. */
#include "base/clock.h"
#include "capture/doctor/check.h"
#include "capture/recorder/recorder.h"

/* Low enough for any limit that the kernel is likely to have set itself. */
#define FREQUENCY 199
#define BUSY_TIME (150 * MILLISECOND)

static void stay_busy(void)
{
	uint64_t until = clock_read(CLOCK_THREAD_CPUTIME_ID) + BUSY_TIME;

	while (clock_read(CLOCK_THREAD_CPUTIME_ID) < until)
		continue;
}

static struct error *record_self(const struct check *check, const struct target_options *self,
				 struct recording *recording)
{
	const struct recorder_options options = {
		.sources.frequency = FREQUENCY,
		.sampler.no_kernel_stacks = true,
		.allows_unsafe_kernel = check->options->allows_unsafe_kernel,
	};
	AUTO(target) target = NULL;
	AUTO(recorder) recorder = NULL;

	TRY(target_create(self, &target));
	TRY(recorder_create(&options, target, &recorder));
	recorder_start(recorder);
	stay_busy();
	recorder_stop(recorder);
	return recorder_take(recorder, &(struct naming_options){}, recording);
}

static void judge(struct check *check, const struct profile *profile)
{
	const char *event = profile_string(profile, profile->event);
	double total = profile_total_count(profile), whole = 0;

	vector_for_each(sample, &profile->samples)
		whole += sample->truncated ? 0 : sample->count;
	if (!total)
		check_advise(check_conclude(check, CHECK_FAILS, "%s gave no samples", event),
			     "A hypervisor may offer an event that never fires: try -e cpu-clock.");
	else if (whole < 0.9 * total)
		check_advise(check_conclude(check, CHECK_LIMITED,
					    "only %.0f of %.0f stacks were whole, on %s", whole,
					    total, event),
			     "Record with --stats to see why, or try --unwind copy.");
	else
		check_conclude(check, CHECK_WORKS, "%.0f of %.0f stacks were whole, on %s", whole,
			       total, event);
}

void check_recording(struct check *check)
{
	struct target_options self = { .no_inherit = true };
	struct recording recording = {};

	vector_push(&self.pids, getpid());
	if (!check_take_failure(check, record_self(check, &self, &recording)) && recording.profile)
		judge(check, recording.profile);
	profile_destroy(recording.profile);
	vector_deinit(&self.pids);
}
