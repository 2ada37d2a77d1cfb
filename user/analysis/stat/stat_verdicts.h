/* What the counts say of a program: is the CPU computing or waiting, and on what? */
#pragma once

#include "analysis/common/advice.h"
#include "analysis/stat/stat_counts.h"

/* `target` is what the next step should watch, quoted for a shell, as in "-- ./sort". */
void stat_verdicts_add(const struct stat_counts *counts, const char *target, bool wants_topdown,
		       struct advice *advice);
