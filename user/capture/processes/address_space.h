/* A process's executable mappings. After a fork both share one, until either changes it. */
#pragma once

#include "capture/processes/code_files.h"

struct code_mapping {
	uint64_t start;
	uint64_t end;
	uint64_t location; /* of `start`, once `file` is known */
	struct code_file *file;
	struct mapped_region *region; /* what the kernel said, until `file` is known */
	bool awaits_table;	      /* the snapshot was written before the file had a table */
};

struct address_space {
	unsigned int references;
	VECTOR(struct code_mapping) mappings; /* in order, and apart */
	uint64_t snapshot;		      /* the handle of BPF's copy; 0 without one */
	bool snapshot_is_stale;
};

struct address_space *address_space_create(void);
/* A copy with one reference, and no snapshot. */
struct address_space *address_space_clone(const struct address_space *space);
void address_space_destroy(struct address_space *space);

struct code_mapping *address_space_find(const struct address_space *space, uint64_t address);
bool address_space_overlaps(const struct address_space *space, uint64_t start, uint64_t end);

void address_space_unmap(struct address_space *space, uint64_t start, uint64_t end);
/* Replaces what was there. */
void address_space_map(struct address_space *space, const struct mapped_region *region);

void code_mapping_set_file(struct code_mapping *mapping, struct code_file *file);
/* Makes JIT code await a file again. */
void code_mapping_disown_jit(struct code_mapping *mapping);
