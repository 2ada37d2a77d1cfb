/* Where the CPU's issue slots went, from the counts that capture/events/topdown_events.h names. */
#pragma once

#include "analysis/stat/stat_counts.h"

/* Each part of level 1 is followed by its two halves. */
enum topdown_part {
	TOPDOWN_RETIRING,
	TOPDOWN_HEAVY_OPERATIONS,
	TOPDOWN_LIGHT_OPERATIONS,
	TOPDOWN_BAD_SPECULATION,
	TOPDOWN_MISPREDICTS,
	TOPDOWN_MACHINE_CLEARS,
	TOPDOWN_FRONTEND,
	TOPDOWN_FETCH_LATENCY,
	TOPDOWN_FETCH_BANDWIDTH,
	TOPDOWN_BACKEND,
	TOPDOWN_MEMORY,
	TOPDOWN_CORE,
	TOPDOWN_PARTS,
};

#define TOPDOWN_STRIDE 3

struct topdown_kind {
	const char *key; /* in JSON */
	const char *name;
	const char *remedy; /* NULL at level 2 */
};

extern const struct topdown_kind topdown_kinds[TOPDOWN_PARTS];

struct topdown {
	const char *pmu;	      /* NULL unless the CPU is hybrid */
	double shares[TOPDOWN_PARTS]; /* of all slots; NaN where the CPU does not tell */
};

typedef VECTOR(struct topdown) topdown_list;

/* One for each kind of core that has the counts. The caller frees the items. */
topdown_list topdown_compute(const struct stat_counts *counts);
