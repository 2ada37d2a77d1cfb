/* The two parts of a spelling that adjust an event: terms between slashes, and modifiers. */
#pragma once

#include "capture/events/events.h"

/* Reads rNNNN. */
bool event_raw_code(const char *name, uint64_t *code);

/* Applies "event=0x3c,inv,name=x" or "mem-loads,ldlat=30". As in perf, fields are ORed together. */
struct error *event_apply_terms(struct event *event, const struct pmu_set *pmus, const char *terms);

/* Applies "uppp". A group's modifiers add to those that its members have. */
struct error *event_apply_modifiers(struct event *event, const char *modifiers, bool of_group);
