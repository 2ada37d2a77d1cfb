/* The perf events that run the sampler: one on each CPU, each with its own jittered period. */
#pragma once

#include "capture/host/side_band.h"
#include "capture/maps/sampler.h"
#include "capture/sources/tick_counters.h"
#include "capture/sources/ticker_event.h"

struct ticker;

/* Picks the event and checks the rate. */
struct error *ticker_create(const struct ticker_options *options, struct ticker **result);
/* Events that are pinned go on. */
void ticker_destroy(struct ticker *ticker);

const struct ticker_event *ticker_event(const struct ticker *ticker);
const struct tick_counters *ticker_counters(const struct ticker *ticker);

/* In place of any earlier event on that CPU. `band` must listen there already. */
struct error *ticker_open_cpu(struct ticker *ticker, unsigned int number, struct sampler *sampler,
			      const struct side_band *band);

/* Pins each CPU's event, now and when it is opened again, in place of an earlier loader's. */
struct error *ticker_pin(struct ticker *ticker, const struct pin *pin);

void ticker_set_running(struct ticker *ticker, bool running);

/* Samples at this fraction of the rate that was asked for. */
void ticker_set_pace(struct ticker *ticker, double pace);

/* Redraws the periods that are due. Returns when to call it again. */
uint64_t ticker_tend(struct ticker *ticker);
