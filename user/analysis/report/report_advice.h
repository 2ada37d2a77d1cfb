/* The rules of thumb that close a report. docs/reference/report.md lists them. */
#pragma once

#include "analysis/common/advice.h"
#include "profile/model/profile.h"

/* How the next command names the profile. Both are quoted for a shell. */
struct advice_source {
	const char *file;	    /* one file, for annotate */
	const char *report_command; /* as in "bpfprof report a.pb.gz b.pb.gz" */
};

struct advice report_advice(const struct profile *profile, struct advice_source source);
