/* A target's user and system time from the kernel's CPU accounting, which needs no counter. */
#pragma once

#include "capture/counting/count_scope.h"

/* NaN stands for "not known". */
struct cpu_times {
	double user_s;
	double system_s;
	double switches; /* known for a command that has ended */
};

/* Totals since some earlier moment. They fall when a task leaves the target. */
struct cpu_times cpu_times_read(const struct target *target);
