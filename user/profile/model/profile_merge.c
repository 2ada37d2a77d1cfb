#include "profile/model/profile_merge.h"

#include <ctype.h>

#include "base/text.h"
#include "profile/model/heap.h"
#include "profile/model/labels.h"
#include "profile/model/profile_limits.h"
#include "profile/model/slices.h"

#define VARIES "In one window or file (the others have other figures): "
#define RATES_DIFFER                                                                            \
	"The profiles were sampled at different rates, so shares of samples favour the faster " \
	"ones."

/* The adding of one part. */
struct merge {
	struct profile *whole;
	const struct profile *part;
	VECTOR(struct profile_line) key;
	VECTOR(uint32_t) stack;
	struct slice_runs runs;
	uint32_t *locations; /* by the part's id: the whole's + 1, or 0 until it is needed */
	bool is_superseded;  /* a later window has told what memory is in use */
	struct profile_label recording; /* keeps one heap recording's samples from another's */
};

static void merge_deinit(struct merge *merge)
{
	vector_deinit(&merge->key);
	vector_deinit(&merge->stack);
	slice_runs_deinit(&merge->runs);
	free(merge->locations);
}

static uint32_t copy_string(struct merge *merge, uint32_t id)
{
	return id ? profile_add_string(merge->whole, profile_string(merge->part, id)) : 0;
}

static uint32_t copy_mapping(struct merge *merge, struct profile_mapping mapping)
{
	mapping.path = copy_string(merge, mapping.path);
	mapping.build_id = copy_string(merge, mapping.build_id);

	uint64_t key[] = { mapping.start,    mapping.limit, mapping.file_offset,   mapping.path,
			   mapping.build_id, mapping.kind,  mapping.follows_kernel };
	uint32_t id = interner_add(&merge->whole->merge_index.mapping_keys, key, sizeof(key));

	return id < merge->whole->mappings.count ? id :
						   profile_append_mapping(merge->whole, mapping);
}

static struct profile_line copy_line(struct merge *merge, struct profile_line line)
{
	struct profile_function function = *profile_function(merge->part, line.function);

	function.name = copy_string(merge, function.name);
	function.system_name = copy_string(merge, function.system_name);
	function.file = copy_string(merge, function.file);
	return (struct profile_line){ profile_add_function(merge->whole, function), line.line };
}

/* The lines are part of the key: a kernel or JIT address holds other code in another recording. */
static uint32_t copy_location(struct merge *merge, uint32_t part_id)
{
	const struct profile_location *location = &merge->part->locations.items[part_id];
	uint32_t mapping = copy_mapping(merge, *profile_mapping_of(merge->part, part_id));
	const struct profile_line *lines = merge->part->lines.items;

	merge->key.count = 0;
	for (size_t i = 0; i < location->line_count; i++)
		vector_push(&merge->key, copy_line(merge, lines[location->first_line + i]));
	vector_push(&merge->key, (struct profile_line){ mapping, location->state });
	vector_push(&merge->key,
		    (struct profile_line){ location->address >> 32, location->address });

	uint32_t id = interner_add(&merge->whole->merge_index.location_keys, merge->key.items,
				   merge->key.count * sizeof(struct profile_line));

	if (id == merge->whole->locations.count) {
		profile_append_location(merge->whole, mapping, location->address);
		merge->whole->locations.items[id].state = location->state;
		profile_set_lines(merge->whole, id, merge->key.items, location->line_count);
	}
	return id;
}

static uint32_t copy_labels(struct merge *merge, uint32_t set)
{
	struct profile_labels labels = profile_labels(merge->part, set);
	struct profile_label copies[PROFILE_MAX_LABELS];

	for (size_t i = 0; i < labels.count; i++) {
		copies[i] = labels.items[i];
		copies[i].key = copy_string(merge, copies[i].key);
		copies[i].text = copy_string(merge, copies[i].text);
		copies[i].unit = copy_string(merge, copies[i].unit);
	}
	return profile_labels_with(merge->whole, 0, copies, labels.count);
}

static void copy_sample(struct merge *merge, struct profile_sample sample)
{
	struct profile_stack stack = profile_stack(merge->part, sample.stack);
	struct profile_task task = *profile_task(merge->part, sample.task);
	double values[PROFILE_MAX_COLUMNS];

	merge->stack.count = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t *known = &merge->locations[stack.locations[i]];

		*known = *known ?: copy_location(merge, stack.locations[i]) + 1;
		vector_push(&merge->stack, *known - 1);
	}
	task.comm = copy_string(merge, task.comm);
	task.process = copy_string(merge, task.process);
	task.cgroup = copy_string(merge, task.cgroup);
	task.container = copy_string(merge, task.container);
	task.namespace = copy_string(merge, task.namespace);
	task.pod = copy_string(merge, task.pod);
	task.container_name = copy_string(merge, task.container_name);
	task.unit = copy_string(merge, task.unit);
	merge->runs.count = 0;
	slices_translate(merge->whole, merge->part, &sample.slices, &merge->runs);
	sample.slices = merge->runs;
	sample.labels = copy_labels(merge, sample.labels);
	if (merge->recording.key &&
	    !profile_labels_find(merge->whole, sample.labels, HEAP_FACT_RECORDING).key)
		sample.labels =
			profile_labels_with(merge->whole, sample.labels, &merge->recording, 1);
	sample.task = profile_add_task(merge->whole, task);
	sample.stack = profile_add_stack(merge->whole, merge->stack.items, stack.depth);
	sample.truncated = copy_string(merge, sample.truncated);
	if (merge->is_superseded) {
		sample.values =
			memcpy(values, sample.values, merge->part->values.count * sizeof(*values));
		heap_forget_use(merge->part, values);
	}
	profile_add_sample(merge->whole, sample);
}

/* A note without its figures, and without the words that say that they vary. */
static char *wording_of(const char *note)
{
	char *wording = xstrdup(note);
	size_t length = 0;

	for (note += text_starts_with(note, VARIES) ? strlen(VARIES) : 0; *note; note++) {
		if (!isdigit((unsigned char)*note) && !strchr(".,", *note))
			wording[length++] = *note;
	}
	wording[length] = '\0';
	return wording;
}

/* `wordings` has a key for each of the whole's notes. */
static void merge_note(struct profile *whole, struct interner *wordings, const char *note)
{
	AUTO_FREE char *wording = wording_of(note);
	uint32_t index = interner_add(wordings, wording, strlen(wording));

	if (index == whole->notes.count)
		vector_push(&whole->notes, profile_add_string(whole, note));

	const char *first = profile_string(whole, whole->notes.items[index]);

	if (strcmp(first, note) != 0 && !text_starts_with(first, VARIES)) {
		AUTO_FREE char *marked = xasprintf(VARIES "%s", first);

		whole->notes.items[index] = profile_add_string(whole, marked);
	}
}

static void merge_notes(struct profile *whole, const struct profile *part)
{
	AUTO_FREE uint32_t *old = whole->notes.items;
	size_t old_count = whole->notes.count;
	AUTO_INTERNER wordings = {};

	whole->notes = (__typeof__(whole->notes)){};
	for (size_t i = 0; i < old_count; i++)
		merge_note(whole, &wordings, profile_string(whole, old[i]));
	vector_for_each(note, &part->notes)
		merge_note(whole, &wordings, profile_string(part, *note));
}

static struct profile_value copy_value(struct merge *merge, struct profile_value value)
{
	return (struct profile_value){ copy_string(merge, value.type),
				       copy_string(merge, value.unit) };
}

static void copy_values(struct merge *merge)
{
	struct profile *whole = merge->whole;

	vector_for_each(value, &merge->part->values)
		vector_push(&whole->values, copy_value(merge, *value));
	whole->shown_value = merge->part->shown_value;
	whole->period_type = copy_value(merge, merge->part->period_type);
	whole->period = merge->part->period;
}

/* Memory in use is a level, not an amount: of one recording's windows, only the last counts. */
static void keep_latest_use(struct merge *merge)
{
	struct profile *whole = merge->whole;
	struct profile_merge_index *index = &whole->merge_index;
	const char *name = profile_fact(merge->part, HEAP_FACT_RECORDING);

	if (!whole->values.count || !name)
		return;
	merge->recording.key = profile_add_string(whole, HEAP_FACT_RECORDING);
	merge->recording.text = profile_add_string(whole, name);

	uint32_t id = interner_add(&index->heap_recordings, name, strlen(name));

	if (id == index->last_starts_ns.count) {
		vector_push(&index->last_starts_ns, merge->part->start_ns);
		return;
	}
	merge->is_superseded = merge->part->start_ns < index->last_starts_ns.items[id];
	if (merge->is_superseded)
		return;
	index->last_starts_ns.items[id] = merge->part->start_ns;
	vector_for_each(sample, &whole->samples) {
		if (profile_labels_find(whole, sample->labels, HEAP_FACT_RECORDING).text !=
		    merge->recording.text)
			continue;
		heap_forget_use(whole, sample->values);
		sample->count = sample->values[whole->shown_value];
	}
}

static void add_part(struct profile *whole, const struct profile *part, struct sample_picker picker)
{
	CLEANUP(merge_deinit)
	struct merge state = { .whole = whole,
			       .part = part,
			       .locations = xcalloc(part->locations.count, sizeof(uint32_t)) };
	struct merge *merge = &state;

	if (!whole->merge_index.parts)
		copy_values(merge);
	keep_latest_use(merge);
	for (size_t i = whole->counters.count; i < part->counters.count; i++)
		vector_push(&whole->counters, copy_string(merge, part->counters.items[i]));
	slices_merge(whole, part);
	vector_for_each(sample, &part->samples) {
		if (!picker.picks || picker.picks(picker.context, part, sample))
			copy_sample(merge, *sample);
	}
	vector_for_each(loss, &part->losses)
		profile_add_loss(whole, profile_string(part, loss->reason), loss->count);
	merge_notes(whole, part);
	whole->event = whole->event ?: copy_string(merge, part->event);
	whole->weight_unit = copy_string(merge, part->weight_unit);
	whole->duration_ns = MIN(add_saturating(whole->duration_ns, part->duration_ns), INT64_MAX);
	if (part->start_ns && (!whole->start_ns || part->start_ns < whole->start_ns))
		whole->start_ns = part->start_ns;
}

static void copy_facts(struct profile *whole, const struct profile *part)
{
	vector_for_each(fact, &part->facts)
		profile_set_fact(whole, profile_string(part, fact->key),
				 profile_string(part, fact->value));
}

/* False if the fact does not hold for the sum. */
static bool merge_fact(struct profile *whole, struct profile_fact *fact, const struct profile *part)
{
	const char *key = profile_string(whole, fact->key),
		   *ours = profile_string(whole, fact->value);
	const char *theirs = profile_fact(part, key);
	uint64_t total, more;

	if (!theirs || !text_starts_with(key, PROFILE_FACT_TOTAL))
		return theirs && !strcmp(ours, theirs);
	if (!text_to_u64(ours, 10, &total) || !text_to_u64(theirs, 10, &more))
		return false;

	AUTO_FREE char *sum = xasprintf("%lu", add_saturating(total, more));

	fact->value = profile_add_string(whole, sum);
	return true;
}

static void merge_facts(struct profile *whole, const struct profile *part)
{
	size_t kept = 0;

	vector_for_each(fact, &whole->facts) {
		if (merge_fact(whole, fact, part))
			whole->facts.items[kept++] = *fact;
	}
	whole->facts.count = kept;
}

static char *describe_values(const struct profile *profile)
{
	char *text = xstrdup("");

	vector_for_each(value, &profile->values)
		text_append(&text, "%s%s (%s)", *text ? ", " : "",
			    profile_string(profile, value->type),
			    profile_string(profile, value->unit));
	return text;
}

static char *describe_measure(const struct profile *profile)
{
	if (profile->values.count)
		return describe_values(profile);

	const char *event =
		profile->event ? profile_string(profile, profile->event) : "an unknown event";
	char *text = xstrdup(event);

	if (profile->weight_unit)
		text_append(&text, " (%s)", profile_string(profile, profile->weight_unit));
	vector_for_each(counter, &profile->counters)
		text_append(&text, "%s%s",
			    counter == profile->counters.items ? " with counters " : ",",
			    profile_string(profile, *counter));
	return text;
}

static struct error *check_same_measure(const struct profile *whole, const struct profile *part)
{
	AUTO_FREE char *ours = describe_measure(whole);
	AUTO_FREE char *theirs = describe_measure(part);

	if (strcmp(ours, theirs) != 0 || whole->values.count != part->values.count)
		return error_advise(
			error_create("a profile of %s cannot be added to one of %s", theirs, ours),
			"%s",
			part->event && whole->event ?
				"Report on each by itself." :
				"Folded text names no event. To add it to pprof, first convert "
				"that: bpfprof report FILE -o FILE.folded");
	if (!whole->values.count &&
	    strcmp(profile_count_unit(whole), profile_count_unit(part)) != 0)
		return error_advise(error_create("a profile of %s cannot be added to one of %s",
						 profile_count_unit(part),
						 profile_count_unit(whole)),
				    "Report on each by itself.");
	return NULL;
}

static struct error *add_to_sum(struct profile *whole, const struct profile *part,
				struct sample_picker picker)
{
	struct profile_merge_index *index = &whole->merge_index;
	double count = index->count + profile_total_count(part);

	if (index->parts)
		TRY(check_same_measure(whole, part));
	if (count > PROFILE_MAX_COUNT)
		return error_create("their counts add up to more than the limit of 2^53");
	index->count = count;
	add_part(whole, part, picker);
	if (!index->parts++) {
		copy_facts(whole, part);
		whole->frequency = part->frequency;
		return NULL;
	}
	merge_facts(whole, part);
	if (whole->values.count && !profile_fact(whole, PROFILE_FACT_COUNT_UNIT))
		profile_show_value(whole, whole->shown_value);
	if (part->frequency != whole->frequency) {
		whole->frequency = 0;
		if (!whole->weight_unit)
			profile_add_note(whole, RATES_DIFFER);
	}
	return NULL;
}

struct error *profile_merge_into(struct profile **sum, const struct profile *part,
				 struct sample_picker picker)
{
	if (!*sum || !(*sum)->merge_index.parts) {
		AUTO(profile) copy = profile_create();

		if (*sum)
			TRY(add_to_sum(copy, *sum, (struct sample_picker){}));
		TRY(add_to_sum(copy, part, picker));
		profile_destroy(*sum);
		*sum = TAKE(copy);
		return NULL;
	}
	return add_to_sum(*sum, part, picker);
}

struct error *profile_merge(const struct profile *const *parts, size_t count,
			    struct profile **result)
{
	AUTO(profile) sum = NULL;

	for (size_t i = 0; i < count; i++)
		TRY(profile_merge_into(&sum, parts[i], (struct sample_picker){}));
	*result = sum ? TAKE(sum) : profile_create();
	return NULL;
}
