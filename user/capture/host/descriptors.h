/*
 * Keeps us clear of the limit on open files. At the limit, a file of /proc looks like a process
 * that is gone, and libbpf takes a failed probe for a feature that the kernel lacks.
 */
#pragma once

#include "base/error.h"

/* Enough for reading files and writing one. */
#define DESCRIPTORS_FOR_CHORES 8
/* What held files leave free: for chores, the symbolizer, watchpoints and HTTP clients. */
#define DESCRIPTORS_IN_RESERVE 96

/* Lifts the soft limit to the hard one. A later child inherits that. */
void descriptors_raise_limit(void);

/* Fails unless `count` more can be opened. */
struct error *descriptors_demand(unsigned int count);

/* For one that is to stay open: returns it, or closes it and returns -1 if it is of the reserve. */
int descriptor_hold(int fd);
