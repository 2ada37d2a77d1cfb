/* Gives BPF its copy of address spaces and unwind tables. What does not fit takes the copy path. */
#pragma once

#include "capture/address_space.h"
#include "capture/sampler.h"

/* Set `sampler`; the rest starts as zeroes. */
struct layouts {
	struct sampler *sampler;
	uint64_t last_id;
	uint32_t units_used;
	bool has_deleted; /* since we last waited for the samples that could still read it */
	bool ran_out;
};

/*
 * Points a process at its space, every mapping of which has its file. BPF refuses if the process
 * may have changed since `as_of_ns`.
 */
void layouts_publish(struct layouts *layouts, uint32_t pid, struct address_space *space,
		     uint64_t as_of_ns);

/* Sends the process's samples to the loader until the next publishing. */
void layouts_withdraw(struct layouts *layouts, uint32_t pid);

/* Deletes BPF's copy of a space, if it has one. */
void layouts_discard(struct layouts *layouts, struct address_space *space);
