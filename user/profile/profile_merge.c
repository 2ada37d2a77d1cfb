#include "profile/profile_merge.h"

#include "base/text.h"

struct merger {
	struct profile *whole;
	struct interner mapping_keys, location_keys;
	VECTOR(struct profile_line) key;
	VECTOR(uint32_t) stack;

	const struct profile *part;
	VECTOR(uint32_t) locations; /* by the part's id: the whole's + 1, or 0 until it is needed */
};

static void merger_deinit(struct merger *merger)
{
	profile_destroy(merger->whole);
	interner_deinit(&merger->mapping_keys);
	interner_deinit(&merger->location_keys);
	vector_deinit(&merger->key);
	vector_deinit(&merger->stack);
	vector_deinit(&merger->locations);
}

static uint32_t copy_string(struct merger *merger, uint32_t id)
{
	return profile_add_string(merger->whole, profile_string(merger->part, id));
}

static uint32_t copy_mapping(struct merger *merger, struct profile_mapping mapping)
{
	mapping.path = copy_string(merger, mapping.path);
	mapping.build_id = copy_string(merger, mapping.build_id);

	uint64_t key[] = { mapping.start, mapping.limit,    mapping.file_offset,
			   mapping.path,  mapping.build_id, mapping.kind };
	uint32_t id = interner_add(&merger->mapping_keys, key, sizeof(key));

	return id < merger->whole->mappings.count ? id :
						    profile_append_mapping(merger->whole, mapping);
}

static struct profile_line copy_line(struct merger *merger, struct profile_line line)
{
	struct profile_function function = *profile_function(merger->part, line.function);

	function.name = copy_string(merger, function.name);
	function.system_name = copy_string(merger, function.system_name);
	function.file = copy_string(merger, function.file);
	return (struct profile_line){ profile_add_function(merger->whole, function), line.line };
}

/* The lines are part of the key: a kernel or JIT address holds other code in another recording. */
static uint32_t copy_location(struct merger *merger, uint32_t part_id)
{
	const struct profile_location *location = &merger->part->locations.items[part_id];
	uint32_t mapping = copy_mapping(merger, *profile_mapping_of(merger->part, part_id));
	const struct profile_line *lines = merger->part->lines.items;

	merger->key.count = 0;
	for (size_t i = 0; i < location->line_count; i++)
		vector_push(&merger->key, copy_line(merger, lines[location->first_line + i]));
	vector_push(&merger->key, (struct profile_line){ mapping, 0 });
	vector_push(&merger->key,
		    (struct profile_line){ location->address >> 32, location->address });

	uint32_t id = interner_add(&merger->location_keys, merger->key.items,
				   merger->key.count * sizeof(struct profile_line));

	if (id == merger->whole->locations.count) {
		profile_append_location(merger->whole, mapping, location->address);
		profile_set_lines(merger->whole, id, merger->key.items, location->line_count);
	}
	return id;
}

static void copy_sample(struct merger *merger, struct profile_sample sample)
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
	sample.task = profile_add_task(merger->whole, task);
	sample.stack = profile_add_stack(merger->whole, merger->stack.items, stack.depth);
	sample.truncated = copy_string(merger, sample.truncated);
	profile_add_sample(merger->whole, sample);
}

static void add_part(struct merger *merger, const struct profile *part)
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
		profile_add_note(whole, "%s", profile_string(part, *note));
	whole->event = copy_string(merger, part->event);
	whole->weight_unit = copy_string(merger, part->weight_unit);
	whole->duration_ns += part->duration_ns;
	if (part->start_ns && (!whole->start_ns || part->start_ns < whole->start_ns))
		whole->start_ns = part->start_ns;
}

static void merge_fact(struct profile *whole, const struct profile *const *parts, size_t count,
		       const char *key)
{
	bool is_total = text_starts_with(key, PROFILE_FACT_TOTAL);
	const char *first = profile_fact(parts[0], key);
	uint64_t total = 0, number = 0;

	for (size_t i = 0; i < count; i++) {
		const char *value = profile_fact(parts[i], key);

		if (!value ||
		    (is_total ? !text_to_u64(value, 10, &number) : strcmp(value, first) != 0))
			return;
		total += number;
	}

	AUTO_FREE char *sum = xasprintf("%lu", total);

	profile_set_fact(whole, key, is_total ? sum : first);
}

static void merge_frequency(struct profile *whole, const struct profile *const *parts, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (parts[i]->frequency != parts[0]->frequency) {
			profile_add_note(whole, "The profiles were sampled at different rates, so "
						"shares of samples favour the faster ones.");
			return;
		}
	}
	whole->frequency = count ? parts[0]->frequency : 0;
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

struct error *profile_merge(const struct profile *const *parts, size_t count,
			    struct profile **result)
{
	CLEANUP(merger_deinit) struct merger merger = { .whole = profile_create() };

	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *first = describe_measure(parts[0]);
		AUTO_FREE char *other = describe_measure(parts[i]);

		if (strcmp(first, other) != 0)
			return error_create("a profile of %s cannot be added to one of %s", other,
					    first);
		add_part(&merger, parts[i]);
	}
	for (size_t i = 0; count && i < parts[0]->facts.count; i++)
		merge_fact(merger.whole, parts, count,
			   profile_string(parts[0], parts[0]->facts.items[i].key));
	merge_frequency(merger.whole, parts, count);
	*result = TAKE(merger.whole);
	return NULL;
}
