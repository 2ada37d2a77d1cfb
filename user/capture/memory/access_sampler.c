#include "capture/memory/access_sampler.h"

#include "capture/host/kernel_error.h"
#include "lines.skel.h"

/* Room for a report on every access at once. */
#define RING_BYTES (1U << 20)

/* The stack sampler keeps these up to date. */
static bool share_maps(struct lines_bpf *bpf, const struct sampler *stacks)
{
	static const char *const names[] = { "processes", "layouts",	   "target_threads",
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
	bpf_map__set_max_entries(bpf->maps.seats, stacks->seat_count);
	bpf_map__set_max_entries(bpf->maps.accesses, ACCESS_SLOTS);
	bpf_map__set_max_entries(bpf->maps.recipes, settings.from_timer ? RECIPE_CAPACITY : 1);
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
		return refusal_explain("load BPF programs");
	sampler->program = bpf_program__fd(bpf->progs.on_access);
	sampler->seat_count = stacks->seat_count;
	sampler->slots_window = map_window_open(bpf->maps.accesses, 0,
						ACCESS_SLOTS * sizeof(struct access_slot), false);
	sampler->seats_window = map_window_open(
		bpf->maps.seats, 0, sampler->seat_count * sizeof(struct line_seat), false);
	sampler->slots = sampler->slots_window.bytes;
	sampler->seats = sampler->seats_window.bytes;
	sampler->ring = ring_buffer__new(bpf_map__fd(bpf->maps.messages), receive, context, NULL);
	return sampler->slots && sampler->seats && sampler->ring ? NULL :
								   refusal_explain("map a BPF map");
}

void access_sampler_deinit(struct access_sampler *sampler)
{
	ring_buffer__free(sampler->ring);
	map_window_close(&sampler->slots_window);
	map_window_close(&sampler->seats_window);
	lines_bpf__destroy(sampler->bpf);
}

void access_sampler_read_reports(const struct access_sampler *sampler)
{
	ring_buffer__consume(sampler->ring);
}

void access_sampler_set_recipe(const struct access_sampler *sampler, uint64_t location,
			       const struct recipe *recipe)
{
	bpf_map_update_elem(bpf_map__fd(sampler->bpf->maps.recipes), &location, recipe, BPF_ANY);
}

uint64_t access_sampler_misses(const struct access_sampler *sampler, enum access_miss miss)
{
	uint64_t total = 0;

	for (unsigned int seat = 0; seat < sampler->seat_count; seat++)
		total += sampler->seats[seat].misses[miss];
	return total;
}
