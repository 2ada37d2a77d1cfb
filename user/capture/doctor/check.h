/* The single checks of a checkup, and how each gives its result. */
#pragma once

#include "base/error.h"
#include "capture/doctor/checkup.h"

/* `format` says what was found. Returns `check`, for check_advise(). */
struct check *check_conclude(struct check *check, enum check_status status, const char *format, ...)
	PRINTF_LIKE(3);
void check_advise(struct check *check, const char *remedy);

/* Takes the error, if there is one, as the result. Returns whether there was. */
bool check_take_failure(struct check *check, struct error *error);

/* check_recording.c */
void check_recording(struct check *check);

/* check_runtime.c */
void check_runtime(struct check *check);

/* check_events.c */
void check_counting(struct check *check);
void check_hardware_counters(struct check *check);
void check_hardware_sampling(struct check *check);
void check_branch_stacks(struct check *check);
void check_memory_sampling(struct check *check);
void check_topdown(struct check *check);
void check_watchpoints(struct check *check);
