/*
 * The CPU vendor's event names, from libpfm4. The library is loaded only when such a name is
 * wanted: relocating its tables would cost every command time and memory.
 */
#pragma once

#include "capture/events/event_catalog.h"

/*
 * Sets the type, the configs and any privilege levels that the name states. A name that libpfm4
 * does not know is no error, but leaves `is_found` false.
 */
struct error *event_vendor_find(const char *name, struct perf_event_attr *attr, bool *is_found);

/* Those of this CPU, with an entry for each unit mask. */
void event_vendor_visit(event_visitor *visit, void *context);
