/* Tells which files' missing symbols matter, and how to get them. */
#include <string.h>

#include "profile/model/runtime_frames.h"
#include "profile/naming/naming_batch.h"

#define LACKS_SYMBOLS " lacks symbols in "
#define MAX_NOTES 5
#define MIN_SHARE 0.01

struct nameless_file {
	const struct profile_mapping *mapping;
	double self;	    /* samples whose innermost frame is nameless code of this file */
	double anywhere;    /* samples with such a frame at any depth */
	size_t last_sample; /* index + 1, so that a sample counts once */
};

struct nameless_files {
	VECTOR(struct nameless_file) list;
	struct interner keys;
};

static struct nameless_file *nameless_file_of(struct nameless_files *all,
					      const struct profile_mapping *mapping)
{
	uint32_t key[] = { mapping->kind, mapping->path, mapping->build_id };
	uint32_t id = interner_add(&all->keys, key, sizeof(key));

	if (id == all->list.count)
		vector_push(&all->list, (struct nameless_file){ .mapping = mapping });
	return &all->list.items[id];
}

static void count_sample(struct nameless_files *all, const struct profile *profile, size_t index)
{
	const struct profile_sample *sample = &profile->samples.items[index];
	struct profile_stack stack = profile_stack(profile, sample->stack);
	struct runtime_span runtime = runtime_span_of(profile, stack);

	for (size_t i = 0; i < stack.depth; i++) {
		const struct profile_mapping *mapping =
			profile_mapping_of(profile, stack.locations[i]);

		/* Above the program's frames, the interpreter's are hidden or merely start it. */
		if (runtime.exists && i > runtime.innermost && mapping->path == runtime.interpreter)
			continue;
		if (!namer_of(mapping->kind)->remedy ||
		    !naming_is_nameless(profile, stack.locations[i]))
			continue;

		struct nameless_file *file = nameless_file_of(all, mapping);

		if (!i)
			file->self += sample->count;
		if (file->last_sample != index + 1)
			file->anywhere += sample->count;
		file->last_sample = index + 1;
	}
}

static int compare_largest_first(const void *left, const void *right)
{
	const struct nameless_file *a = left, *b = right;

	return COMPARE(b->anywhere, a->anywhere) ?: COMPARE(b->self, a->self);
}

void naming_forget_missing_symbols(struct profile *profile)
{
	size_t kept = 0;

	vector_for_each(note, &profile->notes) {
		if (!strstr(profile_string(profile, *note), LACKS_SYMBOLS))
			profile->notes.items[kept++] = *note;
	}
	profile->notes.count = kept;
}

void naming_note_missing_symbols(struct profile *profile)
{
	struct nameless_files all = {};
	double total = profile_total_count(profile);

	naming_forget_missing_symbols(profile);
	for (size_t i = 0; i < profile->samples.count; i++)
		count_sample(&all, profile, i);
	vector_sort(&all.list, compare_largest_first);
	all.list.count = MIN(all.list.count, MAX_NOTES);
	vector_for_each(file, &all.list) {
		const struct namer *namer = namer_of(file->mapping->kind);

		if (file->anywhere <= total * MIN_SHARE)
			break;
		profile_add_note(profile,
				 "%s" LACKS_SYMBOLS "%.0f%% of stacks (%.0f%% at the leaf). %s",
				 namer->description ?: profile_string(profile, file->mapping->path),
				 100 * file->anywhere / total, 100 * file->self / total,
				 namer->remedy(file->mapping));
	}
	vector_deinit(&all.list);
	interner_deinit(&all.keys);
}
