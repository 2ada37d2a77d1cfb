/* What `stat` prints, for people and for programs. */
#pragma once

#include "analysis/stat/stat_comparison.h"
#include "render/common/json.h"
#include "render/common/terminal.h"

/* The counts with their ratios, any top-down breakdown, what is missing and why, and verdicts. */
void tally_print(const struct terminal *terminal, const char *title, const struct tally *tally,
		 const struct advice *verdicts);
/* A line for each event that can be counted, starting with the time since the start. */
void tally_print_interval(const struct terminal *terminal, const struct tally *tally,
			  double time_s);
void contest_print(const struct terminal *terminal, const struct contest *contest);

/* An object, to which a command may add members of its own. `verdicts` may be NULL. */
json_t *tally_to_json(const struct tally *tally, const struct advice *verdicts);
json_t *contest_to_json(const struct contest *contest);
