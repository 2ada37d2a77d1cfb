/* The events behind a top-down breakdown. Each architecture has its own file. */
#pragma once

#include "capture/events/events.h"

/*
 * Appends the groups that this CPU offers, which may be none. analysis/stat/topdown.h knows them by
 * their names. Some count for a whole core, and are right only when every CPU is counted.
 */
struct error *topdown_events_add(struct event_list *list, bool counts_whole_cores);
