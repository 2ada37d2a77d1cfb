/* Private to naming: the locations that one source of names answers for. */
#pragma once

#include "binary/debuginfo/symbolizer.h"
#include "profile/naming/naming.h"

struct naming_request {
	uint64_t address; /* as the source of names knows it */
	uint32_t location;
};

struct naming_batch {
	enum code_kind kind;
	uint32_t mapping; /* the first of those that it serves */
	struct file_query query;
	VECTOR(struct naming_request) requests;
};

/* All zeroes is empty. */
struct naming_batches {
	VECTOR(struct naming_batch) list;
	struct interner keys;
	VECTOR(struct file_query) file_queries;
};

void naming_batches_deinit(struct naming_batches *batches);

/*
 * The batch for `key`, made for `mapping` with no descriptors if it is new. It moves as more come.
 */
struct naming_batch *naming_batches_get(struct naming_batches *batches,
					const struct profile *profile, uint32_t mapping,
					uint64_t key);

/* Ends the adding of requests, and sets the worker going on the CODE_FILE batches. */
struct symbolizer *naming_batches_start(struct naming_batches *batches,
					const struct naming_options *options);

/* Copies the answer's frames and notes. A location with no answer keeps any lines that it has. */
void naming_batch_apply(const struct naming_batch *batch, const struct code_names *names,
			struct profile *profile);

/* Gives a location the function that stands for nameless code `distance` bytes before it. */
void naming_set_nameless(struct profile *profile, uint32_t location, uint64_t distance);

/* Whether the location has no lines, or only the place that stands for a name. */
bool naming_is_nameless(const struct profile *profile, uint32_t location);
