#include "base/clock.h"
#include "base/text.h"
#include "profile/formats/perf_script.h"
#include "profile/formats/perf_script_lines.h"
#include "profile/formats/text_lines.h"
#include "profile/model/clock_events.h"
#include "profile/model/profile_limits.h"
#include "profile/model/reasons.h"
#include "profile/model/slices.h"

#define SNIFFED_BYTES (1UL << 20)
#define SNIFFED_LINES 8
#define SLICE_WIDTH (10 * MILLISECOND)
#define WIDEST_SLICE_MS 1000000000
/* No machine has been up for 31 years, so such a time counts from the epoch. */
#define LONGEST_UPTIME (1000000000 * SECOND)

struct perf_sample {
	uint64_t time_ns;
	uint64_t period;
	uint32_t task, stack;
	bool is_truncated;
};

struct perf_reader {
	struct profile *profile;
	VECTOR(struct perf_sample) samples;
	struct interner paths;	  /* a path's id is that of its mapping */
	struct interner places;	  /* a mapping and its lines; the id is that of the location */
	uint64_t clock_offset_ns; /* from the header: what makes times count from the epoch */
	size_t of_other_events;
	uint32_t other_event; /* string: the first of them */
	/* What a line break in a thread's name has left above the next sample's line. */
	char name_start[PERF_COMM_LENGTH + 2];
	size_t titles;
	bool lacks_times;
	uint64_t slice_ns;
	bool has_scaled_entries; /* an entry is not one sample */

	/* The sample that is being read. */
	enum {
		BEFORE_SAMPLES,
		IN_SAMPLE,
		IN_OTHER_RECORD
	} place;
	bool has_call_graph;
	size_t depth;
	VECTOR(uint32_t) stack;
	VECTOR(struct profile_line) lines; /* inlined frames that wait for their function */
	uint64_t lines_address;
};

static void perf_reader_deinit(struct perf_reader *reader)
{
	vector_deinit(&reader->samples);
	interner_deinit(&reader->paths);
	interner_deinit(&reader->places);
	vector_deinit(&reader->stack);
	vector_deinit(&reader->lines);
}

static enum code_kind kind_of(const char *path)
{
	const char *name = text_basename(path);

	if (text_starts_with(name, "[kernel") || text_starts_with(name, "vmlinux") ||
	    text_ends_with(name, ".ko") || strstr(name, ".ko."))
		return CODE_KERNEL;
	if (text_starts_with(name, "jitted-") || !strcmp(name, "[jit]") ||
	    (text_starts_with(name, "perf-") && text_ends_with(name, ".map")))
		return CODE_JIT;
	return CODE_FILE;
}

static uint32_t mapping_of(struct perf_reader *reader, const char *path, uint64_t address)
{
	enum code_kind kind = address >> 63 ? CODE_KERNEL : kind_of(path);
	const char *shown = kind == CODE_KERNEL ? "[kernel]" : path;
	uint32_t id = interner_add(&reader->paths, shown, strlen(shown));

	if (id == reader->profile->mappings.count)
		profile_append_mapping(
			reader->profile,
			(struct profile_mapping){
				.path = profile_add_string(reader->profile, shown), .kind = kind });
	return id;
}

/* Makes one frame of the lines that wait, if any do. */
static void push_location(struct perf_reader *reader, const char *path)
{
	size_t count = reader->lines.count;

	if (!count)
		return;

	uint32_t mapping = mapping_of(reader, path, reader->lines_address);

	/* Only for the key. */
	vector_push(&reader->lines, (struct profile_line){ .line = mapping });

	uint32_t id = interner_add(&reader->places, reader->lines.items,
				   reader->lines.count * sizeof(struct profile_line));

	if (id == reader->profile->locations.count)
		profile_set_lines(reader->profile,
				  profile_append_location(reader->profile, mapping, 0),
				  reader->lines.items, count);
	vector_push(&reader->stack, id);
	reader->lines.count = 0;
}

static uint32_t function_of(struct profile *profile, const struct perf_frame_line *frame)
{
	const char *file = *frame->path ? text_basename(frame->path) : "unknown";
	AUTO_FREE char *place = *frame->symbol || *file == '[' ? NULL : xasprintf("[%s]", file);
	const char *text = place ?: *frame->symbol ? frame->symbol : file;
	uint32_t name = profile_add_string(profile, text);
	bool is_nameless = !*frame->symbol || (*text == '[' && strstr(text, "+0x"));

	return profile_add_function(
		profile, (struct profile_function){ .name = name,
						    .system_name = is_nameless ? 0 : name,
						    .nameless = is_nameless });
}

static struct error *add_frame(struct perf_reader *reader, const struct perf_frame_line *frame)
{
	if (++reader->depth > PROFILE_MAX_DEPTH)
		return error_create(PROFILE_TOO_DEEP);
	if (!strcmp(frame->symbol, "[truncated]")) {
		vector_last(&reader->samples)->is_truncated = true;
		return NULL;
	}
	/* perf also calls a function inlined when its symbol has another name than its DWARF. */
	if (frame->address != reader->lines_address)
		push_location(reader, "");
	reader->lines_address = frame->address;
	vector_push(&reader->lines,
		    (struct profile_line){ .function = function_of(reader->profile, frame) });
	if (!frame->is_inlined)
		push_location(reader, frame->path);
	return NULL;
}

static void clear_stack(struct perf_reader *reader)
{
	reader->stack.count = reader->lines.count = reader->depth = 0;
}

static struct error *end_sample(struct perf_reader *reader)
{
	if (reader->place != IN_SAMPLE)
		return NULL;
	if (!reader->depth)
		TRY(add_frame(reader, &(struct perf_frame_line){ .symbol = "", .path = "" }));
	push_location(reader, "");
	vector_last(&reader->samples)->stack =
		profile_add_stack(reader->profile, reader->stack.items, reader->stack.count);
	return NULL;
}

/* Returns false for a sample of another event than the first. */
static bool is_of_first_event(struct perf_reader *reader, const char *name)
{
	uint32_t event = profile_add_string(reader->profile, name);

	if (!reader->samples.count)
		reader->profile->event = event;
	if (event == reader->profile->event)
		return true;
	if (!reader->of_other_events++)
		reader->other_event = event;
	return false;
}

static struct error *begin_sample(struct perf_reader *reader, struct perf_sample_line *line)
{
	struct profile *profile = reader->profile;
	AUTO_FREE char *comm = xasprintf("%s%s", reader->name_start, line->comm);
	const char *record = line->rest + strspn(line->rest, " ");
	struct perf_frame_line frame;

	TRY(end_sample(reader));
	clear_stack(reader);
	*reader->name_start = '\0';
	reader->place = IN_OTHER_RECORD;
	reader->has_call_graph = false;
	if (!*line->event && text_starts_with(record, PERF_RECORD_PREFIX)) {
		if (text_starts_with(record, PERF_RECORD_PREFIX "LOST"))
			profile_add_loss(profile, reason_key(REASON_UNKNOWN),
					 text_number_after(record, " lost "));
		return NULL;
	}
	if (!is_of_first_event(reader, line->event))
		return NULL;

	struct profile_task task = { .pid = line->pid,
				     .tid = line->tid,
				     .comm = profile_add_string(profile, comm) };

	reader->place = IN_SAMPLE;
	reader->lacks_times |= line->has_no_time;
	vector_push(&reader->samples,
		    (struct perf_sample){ line->time_ns, line->period,
					  .task = profile_add_task(profile, task) });
	return perf_frame_line_find(line->rest, &frame) ? add_frame(reader, &frame) : NULL;
}

static struct error *read_call(struct perf_reader *reader, const struct perf_frame_line *frame)
{
	if (reader->place == BEFORE_SAMPLES)
		return error_create(
			"a frame with no sample above it. Is the start of the file gone?");
	if (reader->place != IN_SAMPLE)
		return NULL;
	if (!reader->has_call_graph)
		clear_stack(reader);
	reader->has_call_graph = true;
	return add_frame(reader, frame);
}

static void read_own_comment(struct perf_reader *reader, const char *line)
{
	uint64_t width_ms = text_number_after(line, PERF_COMMENT_PRECISION);
	bool is_scale = text_starts_with(line, PERF_COMMENT_ENTRY) && !reader->has_scaled_entries;

	reader->lacks_times |= text_starts_with(line, PERF_COMMENT_NO_TIMES);
	if (width_ms <= WIDEST_SLICE_MS)
		reader->slice_ns = MAX(reader->slice_ns, width_ms * MILLISECOND);
	if (is_scale)
		profile_add_note(reader->profile, "Each sample here stands for %.60s",
				 line + strlen(PERF_COMMENT_ENTRY));
	reader->has_scaled_entries |= is_scale;
	if (!text_starts_with(line, PERF_COMMENT_LOST))
		return;
	if (!reader->has_scaled_entries && text_ends_with(line, " samples."))
		profile_add_loss(reader->profile, reason_key(REASON_UNKNOWN),
				 text_number_after(line, PERF_COMMENT_LOST));
	else if (reader->profile->notes.count < SNIFFED_LINES)
		profile_add_note(reader->profile, "%.80s", line + strlen("# "));
}

/* # reference time: DATE TIME = 1798607833.881056 (TOD) = 481.913517577 (monotonic) */
static void read_comment(struct perf_reader *reader, const char *line)
{
	const char *at = text_starts_with(line, "# reference time") ? strstr(line, " = ") : NULL;
	uint64_t since_epoch_ns, on_clock_ns;

	if (at && (at = perf_time_parse(at + 3, &since_epoch_ns)) && (at = strstr(at, " = ")) &&
	    perf_time_parse(at + 3, &on_clock_ns) && since_epoch_ns > on_clock_ns)
		reader->clock_offset_ns = since_epoch_ns - on_clock_ns;
}

/* What -F +srcline adds under a frame. */
static bool is_source_line(const char *line)
{
	return text_starts_with(line, "  ") && line[2] != ' ' && strpbrk(line, ":[");
}

static struct error *read_stray_line(struct perf_reader *reader, size_t number, const char *line)
{
	const char *text = line + strspn(line, " ");
	size_t used = strlen(reader->name_start);

	if (reader->place == BEFORE_SAMPLES && !text_ends_with(text, ":") &&
	    !text_ends_with(text, ": ") && reader->titles++ < SNIFFED_LINES) {
		profile_add_note(reader->profile, "Line %zu is no sample and was taken as a title.",
				 number);
		return NULL;
	}
	if (reader->place == BEFORE_SAMPLES || used + strlen(text) >= PERF_COMM_LENGTH)
		return error_advise(
			error_create("\"%.60s\" is not a sample or a frame of perf script's", text),
			"Print it with the usual fields, or with -F "
			"comm,tid,time,event,ip,sym,dso.");
	sprintf(reader->name_start + used, "%s\n", text);
	return NULL;
}

static struct error *read_line(void *context, size_t number, char *line, char *end)
{
	struct perf_reader *reader = context;
	struct perf_sample_line sample;
	struct perf_frame_line frame;

	if (line + strspn(line, " \t") == end)
		return NULL;
	if (*line == '\t' && perf_frame_line_parse(line, &frame))
		return read_call(reader, &frame);
	/* A thread's name may start with #, but perf's comments have a space after it. */
	if (text_starts_with(line, "# ") && reader->place == BEFORE_SAMPLES) {
		read_comment(reader, line);
		read_own_comment(reader, line);
		return NULL;
	}
	if (perf_sample_line_parse(line, &sample))
		return begin_sample(reader, &sample);
	if (perf_frame_line_parse(line, &frame))
		return read_call(reader, &frame);
	if (*line == '#' || is_source_line(line) || text_starts_with(line, PERF_RECORD_PREFIX))
		return NULL;
	return read_stray_line(reader, number, line);
}

/* The last sample stands for the time after it too. */
static struct time_span extent_of(const struct perf_reader *reader)
{
	struct time_span extent = { UINT64_MAX, 0 };

	vector_for_each(sample, &reader->samples) {
		extent.since_ns = MIN(extent.since_ns, sample->time_ns);
		extent.until_ns = MAX(extent.until_ns, sample->time_ns);
	}
	extent.until_ns += time_span_length(extent) / reader->samples.count + 1;
	return extent;
}

/* perf's own clock counts from boot. Unless the header ties it to the date, ours starts at 0. */
static uint64_t start_of(const struct perf_reader *reader, uint64_t first_ns)
{
	if (first_ns >= LONGEST_UPTIME)
		return first_ns;
	return reader->clock_offset_ns ? first_ns + reader->clock_offset_ns : 0;
}

static void describe_weights(const struct perf_reader *reader)
{
	struct profile *profile = reader->profile;
	const char *event = profile_string(profile, profile->event);
	bool is_clock = clock_event_suffix(event);
	double total = 0;

	vector_for_each(sample, &reader->samples) {
		if (!sample->period)
			return;
		total += (double)sample->period;
	}
	if (total > PROFILE_MAX_COUNT)
		return;
	profile->weight_unit = profile_add_string(profile, is_clock ? "nanoseconds" : "count");
	if (is_clock)
		profile->frequency = SECOND * (double)reader->samples.count / total;
}

static void fill_profile(const struct perf_reader *reader)
{
	struct profile *profile = reader->profile;
	struct time_span extent = extent_of(reader);
	uint32_t unknown = profile_add_string(profile, reason_key(REASON_UNKNOWN));
	CLEANUP(slice_runs_deinit) struct slice_runs runs = {};

	describe_weights(reader);
	if (!reader->lacks_times) {
		profile->start_ns = start_of(reader, extent.since_ns);
		profile->duration_ns = time_span_length(extent);
		profile->slices.width_ns = reader->slice_ns;
	}
	slices_record(profile, (struct time_span){ profile->start_ns,
						   profile->start_ns + profile->duration_ns });
	vector_for_each(sample, &reader->samples) {
		uint64_t time_ns = sample->time_ns - extent.since_ns + profile->start_ns;
		double weight = profile->weight_unit ? (double)sample->period : 0;

		runs.count = 0;
		slices_spread(profile, &runs, (struct time_span){ time_ns, time_ns }, 1, weight);
		profile_add_sample(profile, (struct profile_sample){
						    .task = sample->task,
						    .stack = sample->stack,
						    .truncated = sample->is_truncated ? unknown : 0,
						    .count = 1,
						    .weight = weight,
						    .slices = runs,
					    });
	}
}

struct error *perf_script_read(struct cursor text, struct profile *profile)
{
	CLEANUP(perf_reader_deinit)
	struct perf_reader reader = { .profile = profile, .slice_ns = SLICE_WIDTH };

	profile_add_task(profile, (struct profile_task){});
	TRY(text_lines_read(text, read_line, &reader));
	TRY(end_sample(&reader));
	if (!reader.samples.count)
		return error_create("this is the output of perf script, but it has no samples");
	if (*reader.name_start || !strchr("\n\r)", text.next[text.left - 1]))
		return error_advise(error_create("its last line is cut short"),
				    "Copy it again, or wait until it is written.");
	if (reader.of_other_events)
		profile_add_note(
			profile,
			"Only %s was read. %zu samples of %s or other events were left out; "
			"`perf script --per-event-dump` writes a file for each.",
			profile_string(profile, profile->event), reader.of_other_events,
			profile_string(profile, reader.other_event));
	vector_sort(&reader.samples, compare_leading_u64);
	fill_profile(&reader);
	return NULL;
}

struct sniffing {
	size_t lines;
	bool is_likely;
};

static struct error *sniff_line(void *context, size_t number, char *line, char *end)
{
	struct sniffing *sniffing = context;
	bool ends_in_count = end > line && strchr("0123456789", end[-1]);

	if (line == end || text_starts_with(line, "# ") || sniffing->lines++ >= SNIFFED_LINES)
		return NULL;
	/* A program chooses its names, and must not make its folded stacks pass for this. */
	if (strchr(line, ';') && ends_in_count) {
		sniffing->lines = SNIFFED_LINES;
		return NULL;
	}
	sniffing->is_likely |= perf_sample_line_parse(line, &(struct perf_sample_line){}) ||
			       (!ends_in_count && number > 1 &&
				perf_frame_line_parse(line, &(struct perf_frame_line){}));
	return NULL;
}

bool perf_script_is_likely(struct cursor text)
{
	struct sniffing sniffing = {};
	AUTO(error) ignored = text_lines_read(cursor_split(&text, MIN(text.left, SNIFFED_BYTES)),
					      sniff_line, &sniffing);

	return sniffing.is_likely;
}
