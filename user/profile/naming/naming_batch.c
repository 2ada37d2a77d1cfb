#include "profile/naming/naming_batch.h"

#include <inttypes.h>

#include "base/text.h"

void naming_batches_deinit(struct naming_batches *batches)
{
	vector_for_each(batch, &batches->list) {
		vector_deinit(&batch->query.addresses);
		vector_deinit(&batch->requests);
	}
	vector_deinit(&batches->list);
	vector_deinit(&batches->file_queries);
	interner_deinit(&batches->keys);
}

struct naming_batch *naming_batches_get(struct naming_batches *batches,
					const struct profile *profile, uint32_t mapping,
					uint64_t key)
{
	const struct profile_mapping *source = &profile->mappings.items[mapping];
	uint64_t whole_key[] = { source->kind, key };
	uint32_t id = interner_add(&batches->keys, whole_key, sizeof(whole_key));

	if (id == batches->list.count) {
		struct file_query query = {
			.fd = -1,
			.root_fd = -1,
			.path = profile_string(profile, source->path),
			.build_id = "",
		};

		vector_push(&batches->list,
			    (struct naming_batch){ source->kind, mapping, query, {} });
	}
	return &batches->list.items[id];
}

struct symbolizer *naming_batches_start(struct naming_batches *batches,
					const struct naming_options *options)
{
	vector_for_each(batch, &batches->list) {
		vector_for_each(request, &batch->requests)
			vector_push(&batch->query.addresses, request->address);
		address_list_sort(&batch->query.addresses);
		if (batch->kind == CODE_FILE)
			vector_push(&batches->file_queries, batch->query);
	}
	return symbolizer_create(batches->file_queries.items, batches->file_queries.count,
				 (struct symbolizer_options){
					 .debug_dirs = options->debug_dirs.items,
					 .debug_dir_count = options->debug_dirs.count,
					 .limits = options->limits,
				 });
}

static char *place_name(const struct profile *profile, uint32_t location, uint64_t distance)
{
	const struct profile_mapping *mapping = profile_mapping_of(profile, location);
	uint64_t within = profile->locations.items[location].address - mapping->start;
	const char *name = text_basename(profile_string(profile, mapping->path));
	int length = (int)strlen(name);

	/* These addresses differ from run to run, and nothing tells where a function starts. */
	if (mapping->kind != CODE_FILE)
		return xstrdup(mapping->kind == CODE_KERNEL ? "[kernel]" : "[jit]");
	if (*name == '[' && text_ends_with(name, "]")) {
		name++;
		length -= 2;
	}
	return xasprintf("[%.*s+0x%" PRIx64 "]", length, name,
			 mapping->file_offset + within - MIN(distance, within));
}

void naming_set_nameless(struct profile *profile, uint32_t location, uint64_t distance)
{
	AUTO_FREE char *text = place_name(profile, location, distance);
	uint32_t name = profile_add_string(profile, text);
	struct profile_function function = { .name = name, .system_name = name, .nameless = 1 };
	struct profile_line line = { .function = profile_add_function(profile, function) };

	profile_set_lines(profile, location, &line, 1);
}

bool naming_is_nameless(const struct profile *profile, uint32_t location)
{
	const struct profile_location *place = &profile->locations.items[location];

	return !place->line_count ||
	       profile_function(profile, profile->lines.items[place->first_line].function)
		       ->nameless;
}

static struct profile_line line_of_frame(struct profile *profile, const struct code_names *names,
					 const struct code_frame *frame)
{
	struct profile_function function = {
		.name = profile_add_string(profile, code_names_string(names, frame->name)),
		.system_name =
			profile_add_string(profile, code_names_string(names, frame->system_name)),
		.file = profile_add_string(profile, code_names_string(names, frame->file)),
	};

	return (struct profile_line){ profile_add_function(profile, function), frame->line };
}

void naming_batch_apply(const struct naming_batch *batch, const struct code_names *names,
			struct profile *profile)
{
	AUTO_FREE VECTOR(struct profile_line) lines = {};

	vector_for_each(note, &names->notes)
		profile_add_note(profile, "%s", code_names_string(names, *note));
	vector_for_each(request, &batch->requests) {
		const struct code_place *place = code_names_place(names, request->address);

		lines.count = 0;
		for (uint32_t i = 0; i < place->frame_count; i++)
			vector_push(&lines,
				    line_of_frame(profile, names,
						  &names->frames.items[place->first_frame + i]));
		if (lines.count)
			profile_set_lines(profile, request->location, lines.items, lines.count);
		else if (!profile->locations.items[request->location].line_count)
			naming_set_nameless(profile, request->location,
					    place->address - place->function_start);
	}
}
