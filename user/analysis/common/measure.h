/* What a profile's shares are shares of: CPU time, where the profile tells it. */
#pragma once

#include "base/figures.h"
#include "profile/views/costs.h"

struct measure {
	const char *name; /* as in "CPU time", "page-faults" or "samples"; the profile owns it */
	bool in_seconds;
	double total;
};

struct measure measure_of(const struct profile *profile, struct amount total);

/* Whether a cost in one can be set against a cost in the other. */
bool measures_agree(struct measure a, struct measure b);

struct figure measure_text(struct measure measure, double cost);
