/* An interrupt is taken once the slow instruction is done, so its sample names the one after. */
#pragma once

#include "analysis/annotate/loops.h"

/*
 * Moves each instruction's samples to the one that ran before it. Where several can have, they
 * share them by how hot their basic blocks are. The sum stays the same. The caller frees the
 * result.
 */
double *skid_correct(const struct function_code *code, const struct loops *loops,
		     const double *samples);
