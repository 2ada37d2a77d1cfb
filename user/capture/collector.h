/* Builds a profile from stacks of locations, whether BPF or the loader walked them. */
#pragma once

#include "capture/cgroups.h"
#include "capture/code_files.h"
#include "profile/naming.h"
#include "stacks.h"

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
	uint64_t count;
	uint64_t weight;
};

struct collector;

struct collector *collector_create(const struct code_files *files, struct cgroup_names *cgroups);
void collector_destroy(struct collector *collector);
DEFINE_AUTO(collector)

/* For losses and notes. */
struct profile *collector_profile(const struct collector *collector);

void collector_add_sample(struct collector *collector, const struct raw_sample *sample);
void collector_add_kernel_code(struct collector *collector, const struct mapped_region *code);

/* Names the profile and hands it over. The collector can then only be destroyed. */
struct profile *collector_finish(struct collector *collector, const struct naming_options *options);
