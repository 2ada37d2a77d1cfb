/* What `stat` prints, for people and for programs. */
#pragma once

#include "analysis/stat/stat_comparison.h"
#include "render/common/json.h"
#include "render/common/terminal.h"

/* The counts with their ratios, any top-down breakdown, what is missing and why, and verdicts. */
void stat_counts_print(const struct terminal *terminal, const char *title,
		       const struct stat_counts *counts, const struct advice *verdicts);
/* A line for each event that can be counted, starting with the time since the start. */
void stat_counts_print_interval(const struct terminal *terminal, const struct stat_counts *counts,
				double time_s);
void stat_comparison_print(const struct terminal *terminal,
			   const struct stat_comparison *comparison);

/* An object, to which a command may add members of its own. `verdicts` may be NULL. */
json_t *stat_counts_to_json(const struct stat_counts *counts, const struct advice *verdicts);
json_t *stat_comparison_to_json(const struct stat_comparison *comparison);
