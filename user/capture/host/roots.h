/* Root directories of processes, held so that their files can be found after they are gone. */
#pragma once

#include <stdint.h>

#include "base/vector.h"

struct root {
	int fd;
	unsigned int references;
	uint64_t mount;
	uint64_t inode;
};

/* All zeroes is an empty set. Processes with one root share it. */
struct roots {
	VECTOR(struct root *) list;
};

/* Every root must have been put back. */
void roots_deinit(struct roots *roots);

/* Returns a reference, or NULL if the task is gone. */
struct root *roots_get(struct roots *roots, uint32_t tid);

/* These two accept NULL. */
struct root *root_hold(struct root *root);
void root_put(struct root *root);
