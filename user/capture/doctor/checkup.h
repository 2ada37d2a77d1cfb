/* Finds out what works on this machine, for this user, by trying each thing on this process. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/vector.h"

enum check_status {
	CHECK_WORKS,
	CHECK_LIMITED,
	CHECK_FAILS,	 /* a setting or a privilege is in the way */
	CHECK_ABSENT,	 /* the hardware, or the process, does not have it */
	CHECK_NOT_TRIED, /* a prerequisite failed */
};

struct checkup_options {
	bool allows_unsafe_kernel;
	uint32_t pid; /* a process whose runtime is looked for, or 0 */
};

struct found_runtime {
	const char *name; /* NULL when there is none */
	char *version;
	char *path;
};

struct check {
	const struct checkup_options *options;
	const char *id;
	const char *title;
	enum check_status status;
	char *detail;
	char *remedy; /* NULL when there is nothing to do */
	struct found_runtime runtime;
};

/* The first check is whether stacks can be recorded. */
struct checkup {
	VECTOR(struct check) checks;
};

/* Changes nothing on the machine, and samples no other process. `options` must outlive it. */
struct checkup *checkup_run(const struct checkup_options *options);
void checkup_destroy(struct checkup *checkup);
DEFINE_AUTO(checkup)
