/*
 * Keeps us clear of the limit on open files. At the limit, a file of /proc looks like a process
 * that is gone, and libbpf takes a failed probe for a feature that the kernel lacks.
 */
#pragma once

#include "base/error.h"

/* Enough to read files of /proc and to write the output. */
#define DESCRIPTORS_FOR_FILE_IO 8
/*
 * How many descriptor_hold() leaves free: for short reads, the symbolizer, watchpoints and HTTP
 * clients.
 */
#define DESCRIPTORS_IN_RESERVE 96

/* Lifts the soft limit to the hard one. A later child inherits that. */
void descriptors_raise_limit(void);

/* Fails unless `count` more can be opened. */
struct error *descriptors_demand(unsigned int count);

/*
 * For a descriptor that is to stay open. Returns it, or closes it and returns -1 if keeping it
 * would leave fewer than DESCRIPTORS_IN_RESERVE free.
 */
int descriptor_hold(int fd);
