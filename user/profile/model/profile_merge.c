#include "profile/model/profile_merge.h"

#include <ctype.h>

#include "base/text.h"
#include "profile/model/labels.h"
#include "profile/model/profile_limits.h"

/* The notes that differ only in their figures. */
struct note_kind {
	uint32_t first; /* string */
	bool varies;
};

struct profile_merger {
	struct profile *whole;
	struct interner mapping_keys, location_keys;
	VECTOR(struct profile_line) key;
	VECTOR(uint32_t) stack;
	struct interner note_keys;
	VECTOR(struct note_kind) notes;
	size_t parts;
	double count;
	bool rates_differ;

	const struct profile *part;
	VECTOR(uint32_t) locations; /* by the part's id: the whole's + 1, or 0 until it is needed */
};

struct profile_merger *profile_merger_create(void)
{
	struct profile_merger *merger = xcalloc(1, sizeof(*merger));

	merger->whole = profile_create();
	return merger;
}

void profile_merger_destroy(struct profile_merger *merger)
{
	if (!merger)
		return;
	profile_destroy(merger->whole);
	interner_deinit(&merger->mapping_keys);
	interner_deinit(&merger->location_keys);
	vector_deinit(&merger->key);
	vector_deinit(&merger->stack);
	vector_deinit(&merger->locations);
	interner_deinit(&merger->note_keys);
	vector_deinit(&merger->notes);
	free(merger);
}

static uint32_t copy_string(struct profile_merger *merger, uint32_t id)
{
	return id ? profile_add_string(merger->whole, profile_string(merger->part, id)) : 0;
}

static uint32_t copy_mapping(struct profile_merger *merger, struct profile_mapping mapping)
{
	mapping.path = copy_string(merger, mapping.path);
	mapping.build_id = copy_string(merger, mapping.build_id);

	uint64_t key[] = { mapping.start,    mapping.limit, mapping.file_offset,   mapping.path,
			   mapping.build_id, mapping.kind,  mapping.follows_kernel };
	uint32_t id = interner_add(&merger->mapping_keys, key, sizeof(key));

	return id < merger->whole->mappings.count ? id :
						    profile_append_mapping(merger->whole, mapping);
}

static struct profile_line copy_line(struct profile_merger *merger, struct profile_line line)
{
	struct profile_function function = *profile_function(merger->part, line.function);

	function.name = copy_string(merger, function.name);
	function.system_name = copy_string(merger, function.system_name);
	function.file = copy_string(merger, function.file);
	return (struct profile_line){ profile_add_function(merger->whole, function), line.line };
}

/* The lines are part of the key: a kernel or JIT address holds other code in another recording. */
static uint32_t copy_location(struct profile_merger *merger, uint32_t part_id)
{
	const struct profile_location *location = &merger->part->locations.items[part_id];
	uint32_t mapping = copy_mapping(merger, *profile_mapping_of(merger->part, part_id));
	const struct profile_line *lines = merger->part->lines.items;

	merger->key.count = 0;
	for (size_t i = 0; i < location->line_count; i++)
		vector_push(&merger->key, copy_line(merger, lines[location->first_line + i]));
	vector_push(&merger->key, (struct profile_line){ mapping, location->state });
	vector_push(&merger->key,
		    (struct profile_line){ location->address >> 32, location->address });

	uint32_t id = interner_add(&merger->location_keys, merger->key.items,
				   merger->key.count * sizeof(struct profile_line));

	if (id == merger->whole->locations.count) {
		profile_append_location(merger->whole, mapping, location->address);
		merger->whole->locations.items[id].state = location->state;
		profile_set_lines(merger->whole, id, merger->key.items, location->line_count);
	}
	return id;
}

static uint32_t copy_labels(struct profile_merger *merger, uint32_t set)
{
	struct profile_labels labels = profile_labels(merger->part, set);
	struct profile_label copies[PROFILE_MAX_LABELS];

	for (size_t i = 0; i < labels.count; i++) {
		copies[i] = labels.items[i];
		copies[i].key = copy_string(merger, copies[i].key);
		copies[i].text = copy_string(merger, copies[i].text);
		copies[i].unit = copy_string(merger, copies[i].unit);
	}
	return profile_labels_with(merger->whole, 0, copies, labels.count);
}

static void copy_sample(struct profile_merger *merger, struct profile_sample sample)
{
	struct profile_stack stack = profile_stack(merger->part, sample.stack);
	struct profile_task task = *profile_task(merger->part, sample.task);

	merger->stack.count = 0;
	for (size_t i = 0; i < stack.depth; i++) {
		uint32_t *known = &merger->locations.items[stack.locations[i]];

		*known = *known ?: copy_location(merger, stack.locations[i]) + 1;
		vector_push(&merger->stack, *known - 1);
	}
	task.comm = copy_string(merger, task.comm);
	task.process = copy_string(merger, task.process);
	task.cgroup = copy_string(merger, task.cgroup);
	task.container = copy_string(merger, task.container);
	sample.labels = copy_labels(merger, sample.labels);
	sample.task = profile_add_task(merger->whole, task);
	sample.stack = profile_add_stack(merger->whole, merger->stack.items, stack.depth);
	sample.truncated = copy_string(merger, sample.truncated);
	profile_add_sample(merger->whole, sample);
}

static void copy_note(struct profile_merger *merger, uint32_t note)
{
	const char *text = profile_string(merger->part, note);
	AUTO_FREE char *key = xstrdup(text);
	size_t length = 0;

	for (const char *next = text; *next; next++) {
		if (!isdigit((unsigned char)*next) && !strchr(".,", *next))
			key[length++] = *next;
	}

	uint32_t id = interner_add(&merger->note_keys, key, length);

	if (id == merger->notes.count)
		vector_push(&merger->notes, (struct note_kind){ copy_string(merger, note), false });
	else if (strcmp(text, profile_string(merger->whole, merger->notes.items[id].first)) != 0)
		merger->notes.items[id].varies = true;
}

static void add_part(struct profile_merger *merger, const struct profile *part)
{
	struct profile *whole = merger->whole;

	merger->part = part;
	for (size_t i = whole->counters.count; i < part->counters.count; i++)
		vector_push(&whole->counters, copy_string(merger, part->counters.items[i]));
	vector_reserve(&merger->locations, part->locations.count);
	memset(merger->locations.items, 0, part->locations.count * sizeof(uint32_t));
	vector_for_each(sample, &part->samples)
		copy_sample(merger, *sample);
	vector_for_each(loss, &part->losses)
		profile_add_loss(whole, profile_string(part, loss->reason), loss->count);
	vector_for_each(note, &part->notes)
		copy_note(merger, *note);
	whole->event = copy_string(merger, part->event);
	whole->weight_unit = copy_string(merger, part->weight_unit);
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

static char *describe_measure(const struct profile *profile)
{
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

struct error *profile_merger_add(struct profile_merger *merger, const struct profile *part)
{
	struct profile *whole = merger->whole;
	AUTO_FREE char *ours = describe_measure(whole);
	AUTO_FREE char *theirs = describe_measure(part);

	if (merger->parts && strcmp(ours, theirs) != 0)
		return error_advise(
			error_create("a profile of %s cannot be added to one of %s", theirs, ours),
			"%s",
			part->event && whole->event ?
				"Report on each by itself." :
				"Folded text names no event. To add it to pprof, first convert "
				"that: bpfprof report FILE -o FILE.folded");
	if (merger->parts && strcmp(profile_count_unit(whole), profile_count_unit(part)) != 0)
		return error_advise(error_create("a profile of %s cannot be added to one of %s",
						 profile_count_unit(part),
						 profile_count_unit(whole)),
				    "Report on each by itself.");
	merger->count += profile_total_count(part);
	if (merger->count > PROFILE_MAX_COUNT)
		return error_create("their counts add up to more than the limit of 2^53");
	add_part(merger, part);
	if (merger->parts++) {
		merge_facts(whole, part);
		merger->rates_differ |= part->frequency != whole->frequency;
	} else {
		copy_facts(whole, part);
		whole->frequency = part->frequency;
	}
	return NULL;
}

struct profile *profile_merger_finish(struct profile_merger *merger)
{
	struct profile *whole = merger->whole;

	vector_for_each(note, &merger->notes)
		profile_add_note(whole, "%s%s",
				 note->varies ? "In one profile, and with other figures in more: " :
						"",
				 profile_string(whole, note->first));
	if (merger->rates_differ) {
		whole->frequency = 0;
		profile_add_note(whole, "The profiles were sampled at different rates, so shares "
					"of samples favour the faster ones.");
	}
	return TAKE(merger->whole);
}

struct error *profile_merge(const struct profile *const *parts, size_t count,
			    struct profile **result)
{
	AUTO(profile_merger) merger = profile_merger_create();

	for (size_t i = 0; i < count; i++)
		TRY(profile_merger_add(merger, parts[i]));
	*result = profile_merger_finish(merger);
	return NULL;
}
