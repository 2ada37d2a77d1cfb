/*
 * Finds out, by opening them, which events can be counted here and in which groups. The two events
 * of a ratio are put in one group, so that multiplexing runs both at the same times.
 */
#pragma once

#include "capture/counting/count_scope.h"
#include "capture/events/events.h"

struct obstacle {
	const char *reason;  /* completes "as ..."; NULL for an event that can be counted */
	bool is_unsupported; /* by the machine, whoever asks and whatever the target */
};

struct counter_plan {
	struct event_list *list;    /* the caller's */
	struct obstacle *obstacles; /* one for each event */
	bool is_user_only;	    /* for want of privilege, some events leave the kernel out */
};

/* Completes the attributes in `list` and regroups it, for this target and any like it. */
struct error *counter_plan_create(struct event_list *list, const struct target *target,
				  struct counter_plan **result);
void counter_plan_destroy(struct counter_plan *plan);
DEFINE_AUTO(counter_plan)

/* Whether one event would open for this process, in user space at least. */
bool event_can_be_counted(const struct event *event);

/* The error for a failure to count `what`, with its remedy. Reads errno. */
struct error *counting_error_explain(const char *what) MAKES_ERROR;
