/* What a recording costs, and what it gives up to stay under its ceilings. */
#include <malloc.h>

#include "base/clock.h"
#include "capture/recorder/recorder_private.h"

/* Of --max-memory. The rest is for naming and writing the profile. */
#define COLLECTING_SHARE 0.55
#define LEAST_FOR_NAMING (4U << 20)
/* Closing a smaller window would free next to nothing. */
#define FEWEST_STACKS 256

struct recorder_cost recorder_cost(const struct recorder *recorder)
{
	return (struct recorder_cost){
		.bpf_ns = sampler_totals(recorder->sampler).busy_ns,
		/* A command that we started is a child too, but is not waited for until the end. */
		.loader_ns = governor_loader_cpu_ns(),
		.map_bytes = object_set_map_bytes(sampler_objects(recorder->sampler)),
		.resident_bytes = governor_resident_bytes(),
		.rate_scale = recorder->governor.rate_scale,
	};
}

static uint64_t memory_in_use(const struct recorder *recorder)
{
	return object_set_map_bytes(sampler_objects(recorder->sampler)) + governor_resident_bytes();
}

uint64_t recorder_spare_memory(const struct recorder *recorder)
{
	uint64_t most = recorder->options.max_memory;

	return most ? MAX(most - MIN(memory_in_use(recorder), most), LEAST_FOR_NAMING) : 0;
}

static bool is_short_of_memory(const struct recorder *recorder)
{
	return (double)memory_in_use(recorder) >
	       (double)recorder->options.max_memory * COLLECTING_SHARE;
}

static bool keep_memory_limit(struct recorder *recorder)
{
	struct collector *collector = recorder_collector(recorder);

	if (!is_short_of_memory(recorder))
		return false;
	recorder->has_dropped_tables |=
		code_files_shed_tables(tracker_files(recorder->tracker), UINT64_MAX);
	malloc_trim(0);
	if (!is_short_of_memory(recorder) ||
	    collector_profile(collector)->samples.count < FEWEST_STACKS)
		return false;
	collector_refuse_new_stacks(collector);
	return recorder->options.has_windows;
}

bool recorder_keep_limits(struct recorder *recorder)
{
	struct governor *governor = &recorder->governor;

	if (governor->share &&
	    governor_review(governor, clock_now(),
			    governor_loader_cpu_ns() + sampler_totals(recorder->sampler).busy_ns)) {
		source_set_for_each(source, &recorder->sources, scale_rate)
			source->type->scale_rate(source, governor->rate_scale);
	}
	recorder->lowest_rate_scale = MIN(recorder->lowest_rate_scale, governor->rate_scale);
	return recorder->options.max_memory && keep_memory_limit(recorder);
}
