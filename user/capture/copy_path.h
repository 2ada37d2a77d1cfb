/* Finishes a sample that BPF sent with a copy of its stack, compiling the tables that it needs. */
#pragma once

#include "capture/collector.h"
#include "capture/tracker.h"

/* `size` is the whole message's. The tracker must stand at the sample's time. */
void copy_path_finish(const struct stack_copy *copy, size_t size, struct tracker *tracker,
		      struct collector *collector);
