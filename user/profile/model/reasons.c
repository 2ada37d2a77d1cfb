#include "profile/model/reasons.h"

#include <string.h>

#include "base/memory.h"

static const struct {
	const char *reason;
	const char *meaning;
} meanings[] = {
	{ "too_deep", "deeper than the limit on frames" },
	{ "no_unwind_info", "in code with neither unwind information nor a frame pointer" },
	{ "broken_frame_chain", "where the chain of frame pointers breaks" },
	{ "unreadable_stack", "where the stack was not in memory" },
	{ "unknown_code", "at an address where no code was mapped" },
	{ "register_unknown", "where a needed register had not been saved" },
	{ "beyond_copy", "deeper than the copy of the stack" },
	{ "loader_behind", "taken faster than new code could be read; lower --freq" },
	{ "32_bit_process", "in 32-bit processes, which are not unwound" },
	{ "kernel_too_deep", "more than 127 frames deep in the kernel" },
	{ "no_loader",
	  "in code or a wait that began while no loader ran; `bpfprof serve` keeps one running" },
	{ "branch_record_ends", "deeper than the CPU's record of calls" },
	{ "memory_limit", "with no room under --max-memory" },
	{ "loader_gone", "in the memory of a loader that has ended" },
	{ "disk_full", "in windows that could not be written" },
	{ "stack_map_full", "with no room for the stack; raise --hash-storage-size" },
	{ "frame_store_full", "with no room for the frames; lower --freq" },
	{ "dropped_by_pmu", "that the CPU took and could not deliver" },
	{ "throttled_estimate", "(an estimate) while the kernel throttled sampling; lower --freq" },
};

const char *reason_meaning(const char *reason)
{
	for (size_t i = 0; i < ARRAY_SIZE(meanings); i++) {
		if (!strcmp(reason, meanings[i].reason))
			return meanings[i].meaning;
	}
	return reason;
}
