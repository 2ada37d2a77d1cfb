/* The perf events that run the sampler: one on each CPU, each with its own jittered period. */
#pragma once

#include "capture/sampler.h"
#include "capture/side_band.h"
#include "capture/ticker_options.h"

struct ticker;

/* Picks the event and checks the rate. */
struct error *ticker_create(const struct ticker_options *options, struct ticker **result);
void ticker_destroy(struct ticker *ticker);

const struct ticker_event *ticker_event(const struct ticker *ticker);

/* In place of any earlier event on that CPU. `band` must listen there already. */
struct error *ticker_open_cpu(struct ticker *ticker, unsigned int cpu, struct sampler *sampler,
			      const struct side_band *band);

void ticker_set_running(struct ticker *ticker, bool running);

/* Redraws the periods that are due. Returns when to call it again. */
uint64_t ticker_tend(struct ticker *ticker);
