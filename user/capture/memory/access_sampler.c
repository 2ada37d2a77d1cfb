#include "capture/memory/access_sampler.h"

#include "capture/host/kernel_error.h"
#include "lines.skel.h"

/* Room for a report on every access at once. */
#define RING_BYTES (1U << 20)

/* The stack sampler keeps these up to date. */
static bool share_maps(struct lines_bpf *bpf, const struct sampler *stacks)
{
	static const char *const names[] = { "processes", "snapshots",	   "target_threads",
					     "departing", "target_cgroup", "counters" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		if (bpf_map__reuse_fd(bpf_object__find_map_by_name(bpf->obj, names[i]),
				      bpf_object__find_map_fd_by_name(stacks->bpf->obj, names[i])))
			return false;
	}
	return true;
}

static bool load(struct lines_bpf *bpf, const struct sampler *stacks, struct line_settings settings)
{
	for (struct bpf_program *program = NULL;
	     (program = bpf_object__next_program(bpf->obj, program));)
		bpf_program__set_autoload(program, program == bpf->progs.on_access);
	bpf->rodata->settings = stacks->settings;
	bpf->rodata->line_settings = settings;
	bpf->bss->shared.pid_level = stacks->state->pid_level;
	bpf->bss->shared.pid_namespace = stacks->state->pid_namespace;
	bpf_map__set_max_entries(bpf->maps.messages, RING_BYTES);
	bpf_map__set_max_entries(bpf->maps.access_cpus, stacks->cpu_slot_count);
	bpf_map__set_max_entries(bpf->maps.accesses, ACCESS_SLOTS);
	bpf_map__set_max_entries(bpf->maps.formulas, settings.from_timer ? FORMULA_CAPACITY : 1);
	return share_maps(bpf, stacks) && !lines_bpf__load(bpf) &&
	       !bpf_map_update_elem(bpf_map__fd(bpf->maps.stack_sampler), &(uint32_t){ 0 },
				    &stacks->programs[PROGRAM_ON_SAMPLE], BPF_ANY);
}

struct error *access_sampler_init(struct access_sampler *sampler, const struct sampler *stacks,
				  struct line_settings settings, ring_buffer_sample_fn receive,
				  void *context)
{
	struct lines_bpf *bpf = sampler->bpf = lines_bpf__open();

	if (!bpf || !load(bpf, stacks, settings))
		return kernel_error_explain("load BPF programs");
	sampler->program = bpf_program__fd(bpf->progs.on_access);
	sampler->cpu_slot_count = stacks->cpu_slot_count;
	sampler->slots_view = map_view_open(bpf->maps.accesses, 0,
					    ACCESS_SLOTS * sizeof(struct access_slot), false);
	sampler->access_cpus_view =
		map_view_open(bpf->maps.access_cpus, 0,
			      sampler->cpu_slot_count * sizeof(struct access_cpu_state), false);
	sampler->slots = sampler->slots_view.bytes;
	sampler->access_cpus = sampler->access_cpus_view.bytes;
	sampler->ring = ring_buffer__new(bpf_map__fd(bpf->maps.messages), receive, context, NULL);
	return sampler->slots && sampler->access_cpus && sampler->ring ?
		       NULL :
		       kernel_error_explain("map a BPF map");
}

void access_sampler_deinit(struct access_sampler *sampler)
{
	ring_buffer__free(sampler->ring);
	map_view_close(&sampler->slots_view);
	map_view_close(&sampler->access_cpus_view);
	lines_bpf__destroy(sampler->bpf);
}

void access_sampler_read_reports(const struct access_sampler *sampler)
{
	ring_buffer__consume(sampler->ring);
}

void access_sampler_set_formula(const struct access_sampler *sampler, uint64_t location,
				const struct address_formula *formula)
{
	bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.formulas), &location, formula, BPF_ANY);
}

uint64_t access_sampler_misses(const struct access_sampler *sampler, enum access_miss miss)
{
	uint64_t total = 0;

	for (unsigned int cpu_slot = 0; cpu_slot < sampler->cpu_slot_count; cpu_slot++)
		total += sampler->access_cpus[cpu_slot].misses[miss];
	return total;
}
