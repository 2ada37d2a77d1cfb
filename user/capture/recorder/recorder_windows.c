/* Closes a window of a recording, and makes it a profile that says what it lacks. */
#include <inttypes.h>
#include <malloc.h>
#include <math.h>

#include "base/clock.h"
#include "capture/host/machine_facts.h"
#include "capture/recorder/recorder_parts.h"

/* A program that runs now and then should not have its table compiled each time. */
#define FILE_GRACE (30 * SECOND)

static void note_throttling(struct recorder *recorder, struct collector *collector)
{
	struct profile *profile = collector_profile(collector);
	uint64_t paused_ns = recorder->inbox.throttled_ns;
	double paused_s = (double)paused_ns / SECOND;

	collector_add_loss(collector, "throttled_estimate",
			   recorder->setup.sums_time ?
				   paused_ns :
				   (uint64_t)llround(paused_s * profile->frequency));
	if (paused_ns && !profile->frequency)
		profile_add_note(profile,
				 "The kernel throttled sampling for %.3f s. Raise --period.",
				 paused_s);
}

static uint64_t read_count(__u64 *count, bool resets)
{
	return resets ? __atomic_exchange_n(count, 0, __ATOMIC_RELAXED) : *count;
}

static void note_shortfalls(struct recorder *recorder, bool resets, struct profile *profile)
{
	uint64_t processes = read_count(&recorder->sampler->state->unfollowed_children, resets);
	uint64_t waits = read_count(&recorder->sampler->state->unfollowed_waits, resets);

	hotplug_add_note(&recorder->hotplug, resets, profile);
	if (processes)
		profile_add_note(
			profile,
			"%" PRIu64
			" processes were too many to follow, and have no samples. Use --cgroup.",
			processes);
	if (waits)
		profile_add_note(profile,
				 "%" PRIu64
				 " waits are missing, as too many threads waited at once.",
				 waits);
	if (recorder->tracker.snapshots.ran_out)
		profile_add_note(profile, "Some unwind tables did not fit in the kernel, so their "
					  "samples took the costlier copy path.");
	if (recorder->tracker.files.lacks_descriptors)
		profile_add_note(profile,
				 "The limit on open files was reached, so some code has neither "
				 "names nor whole stacks. Raise it with `ulimit -n`.");
	if (recorder->has_shed)
		profile_add_note(
			profile,
			"To stay under --max-memory, the loader dropped its unwind tables.");
	if (recorder->slowest_pace < 1)
		profile_add_note(
			profile,
			"To stay under --max-overhead, the rate went down to %.2g%% of the one "
			"asked for. Shares in a saved profile allow for that; folded counts do "
			"not.",
			100 * recorder->slowest_pace);
	recorder->tracker.snapshots.ran_out = recorder->has_shed = false;
	recorder->slowest_pace = recorder->governor.pace;
}

static void describe_event(const struct recorder *recorder, struct profile *profile)
{
	static const char *const names[] = { [TIME_OFF_CPU] = "off-cpu", [TIME_WALL] = "wall" };
	const struct ticker_event *event = ticker_event(recorder->ticker);
	const char *name = names[recorder->options.time];

	profile->event = profile_add_string(profile, name ?: event->name);
	profile->weight_unit =
		profile_add_string(profile, event->is_clock ? "nanoseconds" : "count");
	profile->frequency = name ? 0 : event->frequency;
	profile_set_fact(profile, "precise", (char[]){ (char)('0' + event->precision), 0 });
	machine_facts_add(profile);
}

static void close_clock(struct recorder *recorder, struct profile *profile, uint64_t now)
{
	uint64_t *since_ns = &recorder->running_since_ns;

	profile->duration_ns = recorder->window_length_ns + (*since_ns ? now - *since_ns : 0);
	profile->start_ns = clock_read(CLOCK_REALTIME) - (clock_now() - recorder->window_began_ns);
	*since_ns = *since_ns ? now : 0;
	recorder->window_length_ns = 0;
	recorder->window_began_ns = now;
	recorder->samples_before = sampler_totals(recorder->sampler).entered;
}

struct error *recorder_read_window(struct recorder *recorder, bool will_commit,
				   struct collector **full, struct recording *result)
{
	struct inbox *inbox = &recorder->inbox;
	struct profile *profile = collector_profile(inbox->collector);

	sampler_run(recorder->sampler, PROGRAM_COUNT_OPEN_WAITS, NULL, 0);

	uint64_t now = clock_now();

	while (!inbox_handle(inbox) && recorder->tracker.now_ns < now)
		continue;
	recorder->sampler->state->held_by_loader = collector_amount(inbox->collector);
	close_clock(recorder, profile, clock_now());
	TRY(drain_read(&recorder->drain, will_commit, inbox->collector));
	describe_event(recorder, profile);
	note_throttling(recorder, inbox->collector);
	note_shortfalls(recorder, will_commit, profile);
	*full = inbox->collector;
	result->copied = inbox->copied;
	inbox->collector = collector_create(&recorder->setup);
	inbox->copied = inbox->throttled_ns = 0;
	return NULL;
}

static void keep_up(void *inbox)
{
	inbox_handle(inbox);
}

struct profile *recorder_name_window(struct recorder *recorder, struct collector *full,
				     const struct naming_options *naming)
{
	struct naming_options options = *naming;

	options.limits.memory = recorder_spare_memory(recorder);
	if (recorder->running_since_ns && !recorder->options.is_unattended) {
		options.limits.meanwhile = keep_up;
		options.limits.context = &recorder->inbox;
	}
	return collector_finish(full, &options);
}

void recorder_forget_before(struct recorder *recorder, uint64_t time_ns)
{
	struct tracker *tracker = &recorder->tracker;

	waits_mark_files(&recorder->inbox.waits, &tracker->files);
	tracker_forget_files(tracker, time_ns - MIN(time_ns, FILE_GRACE));
	code_files_shed_tables(&tracker->files, time_ns - MIN(time_ns, FILE_GRACE));
	cgroup_names_sweep(recorder->setup.cgroups);
	malloc_trim(0);
}

struct error *recorder_take(struct recorder *recorder, const struct naming_options *naming,
			    struct recording *result)
{
	uint64_t began_ns = recorder->window_began_ns;
	AUTO(collector) full = NULL;

	TRY(recorder_read_window(recorder, true, &full, result));
	recorder->sampler->state->held_by_loader = collector_amount(full);
	TRY(drain_commit(&recorder->drain));
	if (recorder->pin)
		recorder->pin->header->window_began_ns = recorder->window_began_ns;
	result->profile = recorder_name_window(recorder, full, naming);
	collector_destroy(TAKE(full));
	recorder->sampler->state->held_by_loader = collector_amount(recorder->inbox.collector);
	if (recorder->options.has_windows)
		recorder_forget_before(recorder, began_ns);
	return NULL;
}
