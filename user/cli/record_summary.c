#include "cli/record_summary.h"

#include <inttypes.h>
#include <jansson.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "cli/messages.h"
#include "profile/reasons.h"

static void add_to(json_t *object, const char *key, double amount)
{
	json_int_t before = json_integer_value(json_object_get(object, key));

	json_object_set_new(object, key, json_integer(before + (json_int_t)amount));
}

static json_t *count_incomplete(const struct profile *profile)
{
	json_t *counts = json_object();

	vector_for_each(sample, &profile->samples) {
		if (sample->truncated)
			add_to(counts, profile_string(profile, sample->truncated), sample->count);
	}
	return counts;
}

static json_t *count_lost(const struct profile *profile)
{
	json_t *counts = json_object();

	vector_for_each(loss, &profile->losses)
		add_to(counts, profile_string(profile, loss->reason), (double)loss->count);
	return counts;
}

static double count_complete(const struct profile *profile)
{
	double count = 0;

	vector_for_each(sample, &profile->samples)
		count += sample->truncated ? 0 : sample->count;
	return count;
}

/* Whole stacks with no user part: of kernel threads, and of processes in exec or exit. */
static double count_kernel_only(const struct profile *profile)
{
	double count = 0;

	vector_for_each(sample, &profile->samples) {
		struct profile_stack stack = profile_stack(profile, sample->stack);

		if (!sample->truncated &&
		    (!stack.depth ||
		     profile_mapping_of(profile, stack.locations[stack.depth - 1])->kind ==
			     CODE_KERNEL))
			count += sample->count;
	}
	return count;
}

/* Takes `counts`. */
static void say_reasons(const char *fate, json_t *counts, double total)
{
	const char *reason;
	json_t *count;

	json_object_foreach(counts, reason, count)
		say("  %.0f (%.2f%%) %s: %s", json_number_value(count),
		    100 * json_number_value(count) / total, fate, reason_meaning(reason));
	json_decref(counts);
}

void record_summary_say(const struct recording *recording)
{
	const struct profile *profile = recording->profile;
	const char *event = profile_string(profile, profile->event);
	double samples = profile_total_count(profile);
	double seconds = (double)profile->duration_ns / SECOND;
	uint64_t lost = profile_total_lost(profile);

	/* Rounded down, so that 100% means all. */
	if (samples)
		say("%.0f samples of %s in %.2f s: %g%% whole stacks, %" PRIu64 " lost.", samples,
		    event, seconds, (int)(10000 * count_complete(profile) / samples) / 100.0, lost);
	else
		say("0 samples of %s in %.2f s: the target hardly ran.", event, seconds);
	say_reasons("cut short", count_incomplete(profile), samples);
	say_reasons("lost", count_lost(profile), samples + (double)lost);
	say_notes(profile);
}

static json_t *text_or_null(const struct profile *profile, uint32_t string)
{
	return string ? json_string(profile_string(profile, string)) : json_null();
}

static json_t *list_tasks(const struct profile *profile)
{
	size_t count = interner_count(&profile->tasks);
	AUTO_FREE double *samples = xcalloc(count, sizeof(*samples));
	json_t *tasks = json_array();

	vector_for_each(sample, &profile->samples)
		samples[sample->task] += sample->count;
	for (size_t id = 0; id < count; id++) {
		const struct profile_task *task = profile_task(profile, id);

		if (samples[id])
			json_array_append_new(
				tasks,
				json_pack("{si si ss ss so so sI}", "pid", task->pid, "tid",
					  task->tid, "comm", profile_string(profile, task->comm),
					  "process", profile_string(profile, task->process),
					  "cgroup", text_or_null(profile, task->cgroup),
					  "container", text_or_null(profile, task->container),
					  "samples", (json_int_t)samples[id]));
	}
	return tasks;
}

/* With the workers that named the frames. A launched command is not reaped yet. */
static double own_cpu_seconds(void)
{
	struct rusage workers;

	getrusage(RUSAGE_CHILDREN, &workers);
	return (double)clock_read(CLOCK_PROCESS_CPUTIME_ID) / SECOND +
	       (double)(workers.ru_utime.tv_sec + workers.ru_stime.tv_sec) +
	       (double)(workers.ru_utime.tv_usec + workers.ru_stime.tv_usec) / 1e6;
}

struct error *record_summary_write_json(FILE *stream, const void *context)
{
	const struct recording *recording = context;
	const struct profile *profile = recording->profile;
	json_auto_t *root = json_pack("{sI sI so so sI sI ss sf sf so}", "samples",
				      (json_int_t)profile_total_count(profile), "complete",
				      (json_int_t)count_complete(profile), "incomplete",
				      count_incomplete(profile), "lost", count_lost(profile),
				      "kernel_only", (json_int_t)count_kernel_only(profile),
				      "copied", (json_int_t)recording->copied, "event",
				      profile_string(profile, profile->event), "duration_s",
				      (double)profile->duration_ns / SECOND, "self_cpu_s",
				      own_cpu_seconds(), "tasks", list_tasks(profile));

	json_dumpf(root, stream, JSON_INDENT(2) | JSON_REAL_PRECISION(9));
	fputc('\n', stream);
	return NULL;
}
