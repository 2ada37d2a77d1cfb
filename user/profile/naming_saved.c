/* Names a saved profile, whose files may since have been replaced, or never been here. */
#include <fcntl.h>

#include "binary/elf_file.h"
#include "profile/naming_batch.h"

/* Returns -1 unless the file at the path is the one that was recorded. */
static int open_matching(const struct file_query *query)
{
	AUTO_CLOSE int fd = file_open_regular(query->path);
	AUTO(elf_file) file = NULL;
	AUTO(error) error = elf_file_open(fd, ELF_ACCESS_COPY, &file);

	return !error && !strcmp(file->build_id, query->build_id) ? take_fd(&fd) : -1;
}

/*
 * Other tools save run-time addresses, so where the file is at hand they go by way of its offsets.
 * A debug file has no offsets, but the addresses that we save are the linked ones already.
 */
static void use_linked_addresses(struct naming_batch *batch, const struct profile *profile)
{
	AUTO(elf_file) file = NULL;
	AUTO(error) error = elf_file_open(batch->query.fd, ELF_ACCESS_COPY, &file);

	if (error)
		return;
	vector_for_each(request, &batch->requests) {
		const struct profile_mapping *mapping =
			profile_mapping_of(profile, request->location);
		uint64_t offset = request->address - mapping->start + mapping->file_offset;
		const struct elf_segment *segment = elf_file_segment_at_offset(file, offset);

		request->address = segment ? offset - segment->offset + segment->address : 0;
	}
}

static void request_name(struct naming_batches *batches, struct profile *profile, uint32_t id)
{
	const struct profile_location *location = &profile->locations.items[id];
	const struct profile_mapping *mapping = profile_mapping_of(profile, id);

	if (mapping->kind == CODE_FILE && mapping->build_id) {
		struct naming_batch *batch =
			naming_batches_get(batches, profile, location->mapping, mapping->build_id);

		batch->query.build_id = profile_string(profile, mapping->build_id);
		vector_push(&batch->requests, (struct naming_request){ location->address, id });
	} else if (!location->line_count) {
		naming_set_nameless(profile, id, 0);
	}
}

void naming_name_saved(struct profile *profile, const struct naming_options *options)
{
	CLEANUP(naming_batches_deinit) struct naming_batches batches = {};
	AUTO_CLOSE int root_fd = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);

	for (uint32_t id = 0; id < profile->locations.count; id++) {
		if (naming_is_nameless(profile, id))
			request_name(&batches, profile, id);
	}
	if (!batches.list.count)
		return;
	vector_for_each(batch, &batches.list) {
		batch->query.root_fd = root_fd;
		batch->query.fd = open_matching(&batch->query);
		use_linked_addresses(batch, profile);
	}

	AUTO(symbolizer) symbolizer = naming_batches_start(&batches, options);

	vector_for_each(batch, &batches.list) {
		AUTO(code_names) names = symbolizer_next(symbolizer);

		naming_batch_apply(batch, names, profile);
	}
	vector_for_each(batch, &batches.list)
		cleanup_close(&batch->query.fd);
}
