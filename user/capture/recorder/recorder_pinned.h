/* A recording that outlives its loader. In each of these, `pin` must outlive the recorder. */
#pragma once

#include "capture/maps/pin.h"
#include "capture/recorder/recorder.h"

/* Pins a recorder that has just been started. */
struct error *recorder_pin(struct recorder *recorder, struct pin *pin);

/* Fails if a target, an event or a rate was asked for, and another is pinned. */
struct error *recorder_check_adoption(const struct pin *pin, const struct recorder_options *options,
				      const struct target *target);

/*
 * Takes over what is pinned, and loads the tables that it lacks. Of `options`, only the limits and
 * the flags count. Unless `is_unattended`, it becomes the loader, with new events, and
 * is started. `target` tells only when to end.
 *
 * A sampler of an older version is replaced by a new one, which has its samples: at once, or for an
 * unattended recorder in recorder_reset().
 */
struct error *recorder_adopt(struct pin *pin, const struct recorder_options *options,
			     struct target *target, struct recorder **result);

/* For an unattended one: all since the last reset. It stays in the maps until recorder_reset(). */
struct error *recorder_read(struct recorder *recorder, bool will_reset,
			    const struct naming_options *naming, struct recording *result);
struct error *recorder_reset(struct recorder *recorder);

struct error *recorder_pinned_status(const struct pin *pin, struct pinned_status *status);
