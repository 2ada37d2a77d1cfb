#include "capture/processes/catalog.h"

#include <bpf/bpf.h>

#define CATALOG "catalog"
#define CAPACITY 65536
#define MOST_SEGMENTS 8

/* Changing this changes PIN_VERSION. */
struct catalog_entry {
	uint64_t device;
	uint64_t inode;
	struct file_stamp stamp;
	uint64_t used_ns;
	struct loaded_table loaded;
	uint32_t is_jit;
	uint32_t jit_pid;
	uint64_t jit_base;
	uint64_t jit_started_ns;
	uint64_t segment_count;
	struct {
		uint64_t address, offset, size;
	} segments[MOST_SEGMENTS];
	char build_id[136];
	char path[512];
};

struct error *catalog_create(const struct pin *pin, int *fd)
{
	LIBBPF_OPTS(bpf_map_create_opts, options, .map_flags = BPF_F_NO_PREALLOC);

	*fd = bpf_map_create(BPF_MAP_TYPE_HASH, "bpfprof_files", sizeof(uint32_t),
			     sizeof(struct catalog_entry), CAPACITY, &options);
	if (*fd < 0 || !pin_put(pin, *fd, CATALOG))
		return error_create("cannot pin %s: %m", pin->name);
	return NULL;
}

static void restore_file(struct code_files *files, uint32_t id, const struct catalog_entry *entry)
{
	struct code_file *file = code_files_add_dormant(files, id, entry->path);

	file->device = entry->device;
	file->inode = entry->inode;
	file->stamp = entry->stamp;
	file->used_ns = entry->used_ns;
	file->loaded = entry->loaded;
	file->build_id = xstrdup(entry->build_id);
	for (size_t i = 0; i < entry->segment_count; i++)
		vector_push(&file->segments,
			    (struct elf_segment){ .address = entry->segments[i].address,
						  .offset = entry->segments[i].offset,
						  .size = entry->segments[i].size });
	if (entry->is_jit) {
		file->jit = xcalloc(1, sizeof(*file->jit));
		*file->jit = (struct jit_owner){ .status.pid = entry->jit_pid,
						 .started_ns = entry->jit_started_ns,
						 .base = entry->jit_base,
						 .tmp_fd = -1 };
	}
	code_files_index_dormant(files, file);
}

struct error *catalog_restore(const struct pin *pin, struct code_files *files, int *fd)
{
	struct catalog_entry entry;
	uint32_t id = 0;

	*fd = pin_get(pin, CATALOG);
	if (*fd < 0)
		return error_create("cannot open the files of %s: %m", pin->name);
	while (!bpf_map_get_next_key(*fd, &id, &id) && !bpf_map_lookup_elem(*fd, &id, &entry))
		restore_file(files, id, &entry);
	return NULL;
}

bool catalog_save(int fd, const struct code_file *file)
{
	struct catalog_entry entry = {
		.device = file->device,
		.inode = file->inode,
		.stamp = file->stamp,
		.used_ns = file->used_ns,
		.loaded = file->loaded,
		.segment_count = MIN(file->segments.count, MOST_SEGMENTS),
	};

	if (file->jit) {
		entry.is_jit = true;
		entry.jit_pid = file->jit->status.pid;
		entry.jit_base = file->jit->base;
		entry.jit_started_ns = file->jit->started_ns;
	}
	for (size_t i = 0; i < entry.segment_count; i++) {
		entry.segments[i].address = file->segments.items[i].address;
		entry.segments[i].offset = file->segments.items[i].offset;
		entry.segments[i].size = file->segments.items[i].size;
	}
	snprintf(entry.build_id, sizeof(entry.build_id), "%s", file->build_id ?: "");
	/* The end of a path is what names a frame. */
	snprintf(entry.path, sizeof(entry.path), "%s",
		 file->path + MAX(strlen(file->path) + 1, sizeof(entry.path)) - sizeof(entry.path));
	return !bpf_map_update_elem(fd, &file->id, &entry, BPF_ANY);
}

void catalog_remove(int fd, const struct code_file *file)
{
	bpf_map_delete_elem(fd, &file->id);
}
