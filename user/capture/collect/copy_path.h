/* The copy path: finishes the walk of a sample from the copy of its stack that BPF sent. */
#pragma once

#include "binary/unwind/unwind_walk.h"
#include "capture/collect/collector.h"
#include "shared/messages.h"

/*
 * The tracker must stand at the time of the sample. `size` includes the pages. The result points
 * into `paged` and into `walk`, which is only room to work in.
 */
struct raw_sample copy_path_walk(const struct paged_copy *paged, size_t size,
				 const struct sampler_settings *settings, struct tracker *tracker,
				 struct unwind_walk *walk);
