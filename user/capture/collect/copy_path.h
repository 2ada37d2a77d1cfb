/* Finishes a sample from the copy of its stack that BPF sent. */
#pragma once

#include "capture/collect/inbox.h"

/* The tracker must stand at the time of the sample. `size` includes the pages. */
void copy_path_finish(const struct paged_copy *paged, size_t size, struct inbox *inbox);
