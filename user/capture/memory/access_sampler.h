/* Loads the BPF program that runs ahead of the stack sampler and finds each sample's address. */
#pragma once

#include "capture/maps/sampler.h"
#include "shared/lines.h"

struct access_sampler {
	struct lines_bpf *bpf;
	int program;
	const struct access_slot *slots;	    /* ACCESS_SLOTS of them */
	const struct access_cpu_state *access_cpus; /* by CPU */
	unsigned int cpu_slot_count;

	/* Private. */
	struct ring_buffer *ring;
	struct map_view slots_view, access_cpus_view;
};

/* `receive` gets each struct line_report. All zeroes may be given to the next. */
struct error *access_sampler_init(struct access_sampler *sampler, const struct sampler *stacks,
				  struct line_settings settings, ring_buffer_sample_fn receive,
				  void *context);
void access_sampler_deinit(struct access_sampler *sampler);

void access_sampler_read_reports(const struct access_sampler *sampler);
void access_sampler_set_formula(const struct access_sampler *sampler, uint64_t location,
				const struct address_formula *formula);
uint64_t access_sampler_misses(const struct access_sampler *sampler, enum access_miss miss);
