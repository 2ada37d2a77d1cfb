#include "capture/processes/process_runtime.h"

#include <bpf/bpf.h>

const struct code_mapping *process_runtime_find(const struct address_space *space)
{
	vector_for_each(mapping, &space->mappings) {
		if (mapping->file && mapping->file->runtime && !mapping->file->runtime->problem)
			return mapping;
	}
	return NULL;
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
		struct runtime_update update = { pid,
						 as_of_ns,
						 { runtime_build_layout_key(file->runtime),
						   bias + file->runtime->root } };

		bpf_map_update_elem(sampler_map(sampler, "runtime_layouts").fd,
				    &update.runtime.layout, &file->runtime->layout, BPF_NOEXIST);
		object_set_run(sampler_objects(sampler), "set_runtime", &update, sizeof(update));
		return;
	}
}
