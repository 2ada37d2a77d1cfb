/*
 * Reads a sampler that an older bpfprof pinned: how it was set up, so that a new one can be made
 * like it, and its samples. It takes nothing out of the maps, so a failed upgrade loses nothing.
 */
#pragma once

#include "capture/collect/collector.h"
#include "capture/host/target.h"
#include "capture/maps/sampler.h"
#include "capture/maps/sampler_options.h"

struct old_setup {
	struct pin_header header;
	struct sampler_options sampler;
	bool samples_idle;
	uint64_t min_block_ns;
	struct target *target; /* what is left of it */
	pid_list processes;    /* all that its BPF programs know */
};

struct old_pin;

/* Call old_pin_destroy() either way. */
struct error *old_pin_open(const struct pin *pin, struct old_pin **result);
void old_pin_destroy(struct old_pin *old);
DEFINE_AUTO(old_pin)

const struct old_setup *old_pin_setup(const struct old_pin *old);

/*
 * Adds its samples and losses to `collector`, and its running totals to `successor`. The
 * collector's tracker must have inherited the pin's files, and be watching the processes of the
 * setup.
 */
struct error *old_pin_drain(const struct old_pin *old, struct sampler *successor,
			    struct collector *collector);

/* Lets the kernel free what is no longer pinned. Only the setup is left. */
void old_pin_close_maps(struct old_pin *old);

struct error *old_pin_status(const struct pin *pin, struct pinned_status *status);
