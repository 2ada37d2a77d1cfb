/* Private to frame_flow.c: decides which state to suppose at which block, and in what order. */
#pragma once

#include "binary/flow/propagation.h"

/* Gives a state to each block that it can. `file` tells where the program starts. */
void frame_search_run(struct propagation *propagation, const struct elf_file *file);
