/* The events that the kernel names alike on every machine: software, hardware and cache. */
#pragma once

#include "capture/events/event_catalog.h"

/* Sets `type` and `config`, if perf has this spelling. */
bool event_generic_find(const char *name, struct perf_event_attr *attr);

/* The usual spelling, or NULL if the event is not generic. The caller frees it. */
char *event_generic_name(const struct perf_event_attr *attr);

void event_generic_visit(event_visitor *visit, void *context);
