#include "profile/naming/naming.h"

#include "binary/symbols/perf_map.h"
#include "profile/naming/naming_batch.h"

static void request_name(struct naming_batches *batches, struct profile *profile,
			 const struct naming_sources *sources, uint32_t id)
{
	const struct profile_location *location = &profile->locations.items[id];
	bool in_kernel = profile_mapping_of(profile, id)->kind == CODE_KERNEL;
	const struct naming_source *source =
		in_kernel ? NULL : &sources->by_mapping.items[location->mapping];

	if (source && source->fd < 0) {
		naming_set_nameless(profile, id, 0);
		return;
	}

	struct naming_batch *batch =
		naming_batches_get(batches, profile, location->mapping, source ? source->fd : 0);

	if (source && !batch->requests.count) {
		batch->query.fd = source->fd;
		batch->query.root_fd = source->root_fd;
		batch->query.path = source->path ?: batch->query.path;
	}
	vector_push(&batch->requests, (struct naming_request){ location->address, id });
}

/* These have sizes, and may be gone from the kernel by now. The newest at an address wins. */
static void overlay_kernel_symbols(struct code_names *names, const struct address_list *addresses,
				   const struct naming_sources *sources)
{
	vector_for_each(symbol, &sources->kernel_symbols) {
		for (size_t i = address_list_lower_bound(addresses, symbol->address);
		     i < addresses->count && addresses->items[i] - symbol->address < symbol->size;
		     i++) {
			names->places.items[i].frame_count = 0;
			code_names_add_frame(names, &names->places.items[i],
					     code_names_plain_frame(names, symbol->name));
		}
	}
}

static struct code_names *resolve_kernel(const struct naming_batch *batch,
					 const struct naming_sources *sources)
{
	struct code_names *names = sources->resolve_kernel(&batch->query.addresses);

	overlay_kernel_symbols(names, &batch->query.addresses, sources);
	return names;
}

/* The stamp is checked after the reading, so that a change during it is caught too. */
static struct code_names *resolve_file(const struct naming_batch *batch,
				       const struct naming_sources *sources,
				       struct symbolizer *symbolizer)
{
	const struct naming_source *source = &sources->by_mapping.items[batch->mapping];
	AUTO(code_names) names = symbolizer_next(symbolizer);

	if (file_is_unchanged(source->fd, source->stamp))
		return TAKE(names);

	struct code_names *none = code_names_create(&batch->query.addresses);

	code_names_add_note(none,
			    "%s was rewritten during the recording, so its frames have no names. "
			    "Replace files by renaming, or remove them first.",
			    batch->query.path);
	return none;
}

void naming_name_recorded(struct profile *profile, const struct naming_sources *sources,
			  const struct naming_options *options)
{
	CLEANUP(naming_batches_deinit) struct naming_batches batches = {};

	for (uint32_t id = 0; id < profile->locations.count; id++) {
		if (!profile->locations.items[id].line_count)
			request_name(&batches, profile, sources, id);
	}

	AUTO(symbolizer) symbolizer = naming_batches_start(&batches, options);

	/* The kernel and the JITs come first, while the worker is busy with the files. */
	vector_for_each(batch, &batches.list) {
		if (batch->kind == CODE_FILE)
			continue;

		AUTO(code_names) names = NULL;

		if (batch->kind == CODE_KERNEL)
			names = resolve_kernel(batch, sources);
		else
			names = perf_map_resolve(batch->query.fd, &batch->query.addresses);
		naming_batch_apply(batch, names, profile);
	}
	vector_for_each(batch, &batches.list) {
		if (batch->kind != CODE_FILE)
			continue;

		AUTO(code_names) names = resolve_file(batch, sources, symbolizer);

		naming_batch_apply(batch, names, profile);
	}
	naming_note_missing_symbols(profile);
}
