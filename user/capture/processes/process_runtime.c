#include "capture/processes/process_runtime.h"

#include <bpf/bpf.h>
#include <errno.h>

const struct code_mapping *process_runtime_find(const struct address_space *space)
{
	vector_for_each(mapping, &space->mappings) {
		if (mapping->file && mapping->file->runtime && !mapping->file->runtime->problem)
			return mapping;
	}
	return NULL;
}

/* Only made-up builds can fill the map. Those that are in use return with their next snapshots. */
static void add_layout(int map, uint64_t key, const struct runtime_layout *layout)
{
	if (!bpf_map_update_elem(map, &key, layout, BPF_NOEXIST) || errno != E2BIG)
		return;
	for (uint64_t old;
	     !bpf_map_get_next_key(map, NULL, &old) && !bpf_map_delete_elem(map, &old);)
		continue;
	bpf_map_update_elem(map, &key, layout, BPF_NOEXIST);
}

void process_runtime_publish(const struct sampler *sampler, uint32_t pid,
			     const struct code_mapping *interpreter, uint64_t as_of_ns)
{
	const struct code_file *file = interpreter->file;
	/* A mapping may start before its segment, in the same page. */
	uint64_t size = interpreter->end - interpreter->start,
		 offset = interpreter->location & LOCATION_OFFSET_MASK;

	vector_for_each(segment, &file->segments) {
		if (segment->offset >= offset + size || offset >= segment->offset + segment->size)
			continue;

		uint64_t bias = interpreter->start - (segment->address - segment->offset + offset);
		struct runtime_update update = {
			pid,
			as_of_ns,
			{ runtime_build_layout_key(file->runtime, sampler_settings(sampler)->seed),
			  bias + file->runtime->root }
		};

		add_layout(sampler_map(sampler, "runtime_layouts").fd, update.runtime.layout,
			   &file->runtime->layout);
		object_set_run(sampler_objects(sampler), "set_runtime", &update, sizeof(update));
		return;
	}
}
