/*
 * A profile knows only which slice a sample fell in. So within a slice the stacks of a thread take
 * turns, evenly spaced, which suggests no order that was not seen. speedscope also needs that
 * spacing, as it weighs a sample by the time to its neighbours.
 */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/formats/perf_script.h"
#include "profile/formats/perf_script_lines.h"
#include "profile/model/slices.h"
#include "profile/views/weighted_counts.h"

#define MOST_SAMPLES 1000000
/* For counts of microseconds or bytes, where no one count is a sample. */
#define MOST_PARTS 100000
/* Its multiples' fractions lie evenly between 0 and 1. */
#define GOLDEN_RATIO 1.618033988749895

struct entry {
	uint64_t time_ns; /* into the recording */
	double turn;	  /* from 0 to 1: its place among those of its slice and task */
	uint32_t slice, task, sample;
};

struct schedule {
	VECTOR(struct entry) entries;
	double step; /* the count that an entry stands for */
	double owed; /* what rounding has carried over */
};

static void add_entries(struct schedule *schedule, struct entry entry, double count)
{
	double phase = fmod((entry.sample + entry.slice) * GOLDEN_RATIO, 1);

	schedule->owed += count / schedule->step;

	size_t entries = (size_t)fmax(round(schedule->owed), 0);

	schedule->owed -= (double)entries;
	for (size_t i = 0; i < entries; i++) {
		entry.turn = ((double)i + phase) / (double)entries;
		vector_push(&schedule->entries, entry);
	}
}

static void add_sample(struct schedule *schedule, const struct profile *profile, uint32_t id,
		       struct count_scale scale)
{
	const struct profile_sample *sample = &profile->samples.items[id];
	struct entry entry = { .task = sample->task, .sample = id };

	if (!profile_has_slices(profile))
		add_entries(schedule, entry,
			    scale.per_weight ? sample->weight * scale.per_weight : sample->count);
	vector_for_each(run, &sample->slices) {
		for (entry.slice = run->first; entry.slice < run->first + run->length;
		     entry.slice++)
			add_entries(schedule, entry,
				    scale.per_weight ? run->weight * scale.per_weight : run->count);
	}
}

static int compare_turns(const void *a, const void *b)
{
	const struct entry *left = a, *right = b;

	return COMPARE(left->slice, right->slice)	?:
		       COMPARE(left->task, right->task) ?:
							  COMPARE(left->turn, right->turn);
}

/* Into the recording. Where nothing is known of time, entries are a millisecond apart. */
static struct time_span span_of(const struct profile *profile, uint32_t slice, size_t entries)
{
	if (!profile_has_slices(profile))
		return (struct time_span){ 0, profile->duration_ns ?: entries * MILLISECOND };
	return (struct time_span){ (uint64_t)(slices_start_s(profile, slice) * SECOND),
				   (uint64_t)(slices_start_s(profile, slice + 1) * SECOND) };
}

static void give_times(struct schedule *schedule, const struct profile *profile)
{
	struct entry *entries = schedule->entries.items;
	size_t count = schedule->entries.count;

	vector_sort(&schedule->entries, compare_turns);
	for (size_t first = 0, end = 0; first < count; first = end) {
		struct time_span span = span_of(profile, entries[first].slice, count);

		while (end < count && entries[end].slice == entries[first].slice &&
		       entries[end].task == entries[first].task)
			end++;

		double gap_ns = (double)time_span_length(span) / (double)(end - first);

		for (size_t i = first; i < end; i++)
			entries[i].time_ns =
				span.since_ns + (uint64_t)(((double)(i - first) + 0.5) * gap_ns);
	}
	vector_sort(&schedule->entries, compare_leading_u64);
}

static void write_time(FILE *stream, uint64_t time_ns)
{
	fprintf(stream, "%" PRIu64 ".%06" PRIu64, (uint64_t)(time_ns / SECOND),
		(uint64_t)(time_ns % SECOND / MICROSECOND));
}

static void write_header(FILE *stream, const struct profile *profile, double step)
{
	fputs("# ========\n", stream);
	if (profile->start_ns) {
		fprintf(stream,
			"# reference time: %s = ", moment_exact_text(profile->start_ns).text);
		write_time(stream, profile->start_ns);
		fputs(" (TOD) = 0.000000 (monotonic)\n", stream);
	}
	if (profile_has_slices(profile))
		fprintf(stream, PERF_COMMENT_PRECISION "%.12g ms.\n",
			(double)profile->slices.width_ns / MILLISECOND);
	else
		fputs(PERF_COMMENT_NO_TIMES ": each stack is spread over the whole.\n", stream);
	if (step > 1 || profile_fact(profile, PROFILE_FACT_COUNT_UNIT))
		fprintf(stream, PERF_COMMENT_ENTRY "%.0f %s.\n", step, profile_count_unit(profile));
	if (profile_total_lost(profile))
		fprintf(stream, PERF_COMMENT_LOST "%" PRIu64 " %s.\n", profile_total_lost(profile),
			profile_fact(profile, PROFILE_FACT_LOSS_UNIT) ?:
									profile_count_unit(profile));
	fputs("# ========\n#\n", stream);
}

/* Readers end a path or an event at a space or a bracket. */
static void write_word(FILE *stream, const char *text)
{
	for (; *text; text++)
		fputc(strchr(" ()", *text) ? '_' : *text, stream);
}

static const char *path_of(const struct frame_labels *labels, size_t index)
{
	const struct profile *profile = labels->profile;
	uint32_t location = labels->row_locations.items[index];

	if (location == FRAME_NO_LOCATION)
		return "[unknown]";

	const struct profile_mapping *mapping = profile_mapping_of(profile, location);

	if (mapping->kind == CODE_KERNEL)
		return "[kernel.kallsyms]";
	return mapping->path ? profile_string(profile, mapping->path) : "[unknown]";
}

static void write_frame(FILE *stream, const struct frame_labels *labels, size_t index)
{
	uint32_t location = labels->row_locations.items[index];
	const char *name = frame_label_text(labels, labels->row.items[index]);

	/* Readers drop a frame whose name starts with a bracket. */
	fprintf(stream, "\t%16" PRIx64 " %s%s (",
		location == FRAME_NO_LOCATION ? 0 :
						labels->profile->locations.items[location].address,
		strchr("( ", *name) ? "_" : "", name);
	write_word(stream, path_of(labels, index));
	fputs(")\n", stream);
}

/* Only in a name of the kernel's length can a reader tell a false time from the true one. */
static void write_comm(FILE *stream, const char *comm)
{
	const char *prefix = strchr("# ", *comm) ? "_" : "";
	bool is_long = strlen(prefix) + strlen(comm) > PERF_COMM_LENGTH;

	fputs(prefix, stream);
	for (; *comm; comm++)
		fputc(is_long && *comm == ':' && (!comm[1] || comm[1] == ' ') ? '_' : *comm,
		      stream);
}

static void write_event(FILE *stream, const struct profile *profile)
{
	const char *event = profile->event ? profile_string(profile, profile->event) : "samples";

	fputs(text_starts_with(event, PERF_RECORD_PREFIX) ? "_" : "", stream);
	write_word(stream, event);
}

static void write_entry(FILE *stream, struct frame_labels *labels, const struct entry *entry,
			double period)
{
	const struct profile *profile = labels->profile;
	const struct profile_task *task = profile_task(profile, entry->task);

	write_comm(stream, task->comm ? profile_string(profile, task->comm) : "[unnamed]");
	fprintf(stream, "  %u/%u ", task->pid, task->tid);
	write_time(stream, entry->time_ns);
	fprintf(stream, ": %10.0f ", period);
	write_event(stream, profile);
	fputs(":\n", stream);
	frame_labels_of_sample(labels, &profile->samples.items[entry->sample]);

	/* Viewers skip a sample that has no frame. */
	size_t first = task->comm || task->tid;

	if (labels->row.count == first)
		fprintf(stream, "\t%16x %s ([unknown])\n", 0, frame_style_stand_in(&labels->style));
	for (size_t i = labels->row.count; i-- > first;)
		write_frame(stream, labels, i);
	fputc('\n', stream);
}

void perf_script_write(FILE *stream, const struct profile *profile, struct frame_style style)
{
	CLEANUP(frame_labels_deinit)
	struct frame_labels labels = frame_labels_make(profile, style);
	struct count_scale scale = count_scale_of(profile);
	double most = profile_fact(profile, PROFILE_FACT_COUNT_UNIT) ? MOST_PARTS : MOST_SAMPLES;
	struct amount total = amount_of_profile(profile);
	struct schedule schedule = { .step = fmax(ceil(total.count / most), 1) };

	for (uint32_t id = 0; id < profile->samples.count; id++)
		add_sample(&schedule, profile, id, scale);
	give_times(&schedule, profile);
	write_header(stream, profile, schedule.step);
	vector_for_each(entry, &schedule.entries)
		write_entry(stream, &labels, entry, total.weight / (double)schedule.entries.count);
	vector_deinit(&schedule.entries);
}
