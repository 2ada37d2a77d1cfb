#include "capture/events/topdown_events.h"

/* Arm's slot events need a correction for each model of core, so no breakdown is offered. */
struct error *topdown_events_add(struct event_list *list, bool counts_whole_cores)
{
	(void)list;
	(void)counts_whole_cores;
	return NULL;
}
