/* Builds a profile from stacks of locations, whether BPF or the loader walked them. */
#pragma once

#include "binary/symbols/kallsyms.h"
#include "capture/host/cgroups.h"
#include "capture/processes/tracker.h"
#include "profile/model/reasons.h"
#include "profile/naming/naming.h"
#include "shared/stacks.h"

/* The key of a numeric label that holds sample_origin.access, until access_labels_apply(). */
#define COLLECTOR_ACCESS_SLOT_LABEL "access_slot"

/* Leaf first. */
struct raw_frames {
	__u64 leaf; /* 0 for no frames at all */
	const __u64 *callers;
	uint32_t caller_count;
};

struct raw_sample {
	const struct sample_origin *origin;
	struct raw_frames user;
	struct raw_frames kernel;
	enum unwind_status status;
	enum activity activity;
	uint64_t born_ns;
	uint64_t count;
	uint64_t weight;
	const __u64 *counters;
};

/* What all the collectors of a recording share. */
struct collector_setup {
	struct tracker *tracker;
	struct cgroup_names *cgroups;
	const char *const *counter_names;
	uint32_t counter_count;
	bool sums_time; /* then amounts are nanoseconds, and the profile counts microseconds */
	bool has_kernel_stacks;
	struct kernel_range scheduler; /* a wait's kernel stack is cut to start there */
};

struct collector;

struct collector *collector_create(const struct collector_setup *setup);
void collector_destroy(struct collector *collector);
DEFINE_AUTO(collector)

/* For facts and notes. */
struct profile *collector_profile(const struct collector *collector);

void collector_add_sample(struct collector *collector, const struct raw_sample *sample);
void collector_add_kernel_code(struct collector *collector, const struct mapped_region *code);

/* `reason` is a reason_key(). */
void collector_add_loss(struct collector *collector, const char *reason, uint64_t amount);
/* For the reasons that are no loss. */
void collector_add_skipped(struct collector *collector, enum loss_reason reason, uint64_t amount);

/* All that it has been given, losses included. */
uint64_t collector_amount(const struct collector *collector);

/* From now on a sample that would take more memory is counted as lost. */
void collector_refuse_new_stacks(struct collector *collector);

/* Names the profile and hands it over. The collector can then only be destroyed. */
struct profile *collector_finish(struct collector *collector, const struct naming_options *options);
