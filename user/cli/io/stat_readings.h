/* Turns a plan's events and their readings into a struct stat_counts. */
#pragma once

#include "analysis/stat/stat_counts.h"
#include "capture/counting/counters.h"

/* A count for each name, followed by its parts if it gave several events. Borrows from `plan`. */
void stat_readings_init(struct stat_counts *counts, const struct counter_plan *plan,
			const struct target *target);

void stat_readings_add_run(struct stat_counts *counts, const struct counter_plan *plan,
			   const struct reading *reading);
