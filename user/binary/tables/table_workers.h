/*
 * Builds unwind tables of untrusted files outside this process, without blocking it.
 *
 * Each file gets a worker of its own, with no privileges and with limits on memory and time, so one
 * file can neither hold up nor tamper with another. The workers are forked by a supervisor, which
 * is quick to fork because it is small, and which never reads a file itself.
 */
#pragma once

#include "binary/unwind/unwind_table.h"

#define TABLE_WORKERS_AT_ONCE 4

struct table_workers_options {
	const char *const *debug_dirs; /* must outlive the workers */
	size_t debug_dir_count;
	uint64_t deadline_ns; /* for one file; 0 for the default */
};

/* The descriptors and the path are needed only during the call. */
struct table_job {
	uint32_t id;
	int fd;
	int root_fd; /* where `path` starts, for finding a debug file; -1 for nowhere */
	const char *path;
	uint64_t memory; /* in bytes; 0 for the default */
};

struct table_result {
	uint32_t id;
	struct unwind_table *table; /* the caller's; NULL on failure */
	/* As in "it took too long". NULL if the file is merely of a kind that has no table. */
	const char *failure;
};

struct table_workers;

struct table_workers *table_workers_create(struct table_workers_options options);
void table_workers_destroy(struct table_workers *workers);
DEFINE_AUTO(table_workers)

/* Forks the supervisor now rather than at the first job, so that it inherits less. */
void table_workers_prepare(struct table_workers *workers);

/* At most TABLE_WORKERS_AT_ONCE may await their results. Each job gets one, whatever happens. */
void table_workers_start(struct table_workers *workers, const struct table_job *job);
/* Returns false if no result is there yet. Call it after starting jobs too. */
bool table_workers_take(struct table_workers *workers, struct table_result *result);
/* Readable when a result is there; -1 while none is due. */
int table_workers_fd(const struct table_workers *workers);

/* What the workers that have ended took. */
uint64_t table_workers_cpu_ns(const struct table_workers *workers);
