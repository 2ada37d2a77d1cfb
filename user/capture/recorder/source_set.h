/* The sources of one recording. */
#pragma once

#include "capture/sources/source.h"

/* All zeroes is empty. */
struct source_set {
	VECTOR(struct source *) sources; /* in the order of the table */
	struct source_request request;	 /* as they left it */
};

/* Adds each source that the request is for. Call source_set_deinit() either way. */
struct error *source_set_init(struct source_set *set, struct source_request request);
void source_set_deinit(struct source_set *set);

/* Visits each source that has the hook. */
#define source_set_for_each(source, set, hook)  \
	vector_for_each(each_, &(set)->sources) \
		for (struct source *source = *each_; source && source->type->hook; source = NULL)

/* Samples a second on a busy CPU; 0 unless every source knows its rate. */
double source_set_rate(const struct source_set *set);
/* Ends with NULL; may be NULL. */
const char *const *source_set_counter_names(const struct source_set *set);
/* As in "every wait, and cpu-clock at 99 Hz". The caller frees it. */
char *source_set_describe(const struct source_set *set);

/* Passes the inbox's calls on to the sources. `set` must stay where it is. */
struct inbox_listener source_set_listener(struct source_set *set);
