/* Every event that has a name here, for `list` and for suggestions. */
#pragma once

#include "capture/events/pmu.h"

struct event_entry {
	const char *name;	 /* as the parser takes it */
	const char *alias;	 /* or NULL */
	const char *kind;	 /* "software", "hardware", "cache", "pmu" or "vendor" */
	const char *description; /* or NULL */
};

/* The entry lasts only for the call. */
typedef void event_visitor(void *context, const struct event_entry *entry);

/* Generic events are included whether or not this machine can count them. */
void event_catalog_visit(const struct pmu_set *pmus, event_visitor *visit, void *context);

/* The error for a name that is no event, with the nearest one that is. */
struct error *event_catalog_reject(const struct pmu_set *pmus, const char *name) MAKES_ERROR;
/* The same for a term between slashes. `pmu` may be NULL. */
struct error *event_catalog_reject_term(const struct pmu *pmu, const char *term) MAKES_ERROR;
