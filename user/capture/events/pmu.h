/* The performance monitoring units that sysfs describes: their CPUs, fields and named events. */
#pragma once

#include <linux/perf_event.h>

#include "base/vector.h"
#include "capture/host/cpus.h"

struct pmu {
	char *name;
	char *path;
	uint32_t type;
	bool is_core;	/* it serves the generic events */
	bool is_uncore; /* it counts for a socket or a device, never for a task */
	bool has_cpus;	/* it can be opened only on `cpus` */
	struct cpu_list cpus;
};

struct pmu_set {
	char *sysfs;
	VECTOR(struct pmu) all; /* the cores first, by type; then by name */
	size_t core_count;	/* 0 on most virtual machines, 2 or more on a hybrid CPU */
};

/* With a NULL root: $SYSFS_PATH, which perf honours too, or /sys. */
void pmu_set_init(struct pmu_set *set, const char *sysfs_root);
void pmu_set_deinit(struct pmu_set *set);

/* For a CPU that may be new: Intel's hybrid PMUs list only those that are online. */
void pmu_set_reread_cpus(struct pmu_set *set);

const struct pmu *pmu_set_find(const struct pmu_set *set, const char *name);

/* Whether `name` stands for it: "imc" and "uncore_imc" both stand for uncore_imc_0. */
bool pmu_answers_to(const struct pmu *pmu, const char *name);

/* The terms of a named event, as in "event=0xcd,umask=0x1", or NULL. The caller frees them. */
char *pmu_event_terms(const struct pmu *pmu, const char *event);
bool pmu_has_event(const struct pmu *pmu, const char *event);

/* config, config1 and config2 are fields of every PMU, and of a NULL one. */
bool pmu_has_field(const struct pmu *pmu, const char *field);
/* Sets the bits of `value` in the places that the field has in `attr`. Clears none. */
struct error *pmu_set_field(const struct pmu *pmu, const char *field, uint64_t value,
			    struct perf_event_attr *attr);

/* Calls `visit` for each name in the PMU's folder "events" or "format", in order. */
void pmu_visit_names(const struct pmu *pmu, const char *folder,
		     void (*visit)(void *context, const char *name), void *context);
