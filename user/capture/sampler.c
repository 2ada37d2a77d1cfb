#include "capture/sampler.h"

#include <sched.h>
#include <sys/mman.h>

#include "capture/refusal.h"

#define MEGABYTE (1U << 20)
#define PROCESS_CAPACITY 32768
#define DEPARTING_CAPACITY 2048
/* Its own, and at worst one for its user callers and one for its kernel callers. */
#define SLOTS_PER_STACK 4

static struct sampler_settings make_settings(const struct sampler_options *options,
					     const struct target *target)
{
	struct sampler_settings settings = {
		.target = target->kind,
		.method = options->method,
		.max_depth = MIN(options->max_depth ?: UNWIND_MAX_DEPTH, UNWIND_MAX_DEPTH),
		.frame_capacity =
			options->frame_capacity ?: DEFAULT_STACK_CAPACITY * FRAMES_PER_STACK,
		.slot_count = 1,
		.stack_capacity = options->stack_capacity ?: DEFAULT_STACK_CAPACITY,
		.follow_children = target->kind == TARGET_PROCESSES && !target->options->no_inherit,
		.user_stacks = !options->no_user_stacks,
		.kernel_stacks = !options->no_kernel_stacks,
		.idle = options->idle,
	};

	while (settings.slot_count < SLOTS_PER_STACK * settings.stack_capacity)
		settings.slot_count *= 2;
	arc4random_buf(&settings.seed, sizeof(settings.seed));
	/* The kernel cuts a name short in the same way. */
	snprintf(settings.comm, sizeof(settings.comm), "%s", target->options->comm ?: "");
	return settings;
}

/* Stack copies wait here while the loader compiles a table. */
static uint32_t ring_size(const struct sampler *sampler)
{
	uint32_t size = (sampler->settings.method == UNWIND_COPY ? 16 : 8) * MEGABYTE;

	while (size < sysconf(_SC_NPROCESSORS_ONLN) * MEGABYTE && size < 64 * MEGABYTE)
		size *= 2;
	return size;
}

static void size_maps(const struct sampler *sampler, const struct target *target)
{
	const struct sampler_settings *settings = &sampler->settings;
	const struct stacks_bpf *bpf = sampler->bpf;
	uint32_t scale = target->pids.count ? 1 : 2;
	uint32_t table_bytes = settings->method == UNWIND_TABLES ? scale * 16 * MEGABYTE : MEGABYTE;

	bpf_map__set_max_entries(bpf->maps.processes, PROCESS_CAPACITY);
	bpf_map__set_max_entries(bpf->maps.departing, DEPARTING_CAPACITY);
	bpf_map__set_max_entries(bpf->maps.target_threads, target->options->tids.count + 1);
	bpf_map__set_max_entries(bpf->maps.layouts, scale * 4096);
	bpf_map__set_max_entries(bpf->maps.tables, table_bytes / sizeof(union unwind_unit));
	bpf_map__set_max_entries(bpf->maps.messages, ring_size(sampler));
	bpf_map__set_max_entries(bpf->maps.slots, 2 * settings->slot_count);
	bpf_map__set_max_entries(bpf->maps.records, 2 * settings->stack_capacity);
	bpf_map__set_value_size(bpf->maps.frame_stores,
				FRAME_STORE_WORDS(settings->frame_capacity) * sizeof(__u64));
	bpf_map__set_max_entries(bpf->maps.samples, sampler->cpu_count);
	bpf_map__set_max_entries(bpf->maps.counters, sampler->cpu_count);
}

static bool set_entry(const struct bpf_map *map, uint32_t key, const void *value)
{
	return !bpf_map_update_elem(bpf_map__fd(map), &key, value, BPF_ANY);
}

static bool aim(const struct sampler *sampler, const struct target *target)
{
	LIBBPF_OPTS(bpf_test_run_opts, run);

	vector_for_each(tid, &target->options->tids) {
		if (!set_entry(sampler->bpf->maps.target_threads, *tid, &(uint8_t){ 1 }))
			return false;
	}
	if (target->cgroup_fd >= 0 &&
	    !set_entry(sampler->bpf->maps.target_cgroup, 0, &target->cgroup_fd))
		return false;
	return !bpf_prog_test_run_opts(bpf_program__fd(sampler->bpf->progs.meet_loader), &run);
}

static bool load(struct sampler *sampler, const struct target *target)
{
	struct stacks_bpf *bpf = sampler->bpf;

	bpf->rodata->settings = sampler->settings;
	size_maps(sampler, target);
	bpf_program__set_autoattach(bpf->progs.meet_loader, false);
	bpf_program__set_autoattach(bpf->progs.set_layout, false);
	bpf_program__set_autoload(bpf->progs.on_free, target->kind == TARGET_PROCESSES);
	bpf_program__set_autoload(bpf->progs.on_address_chosen,
				  sampler->settings.method != UNWIND_COPY &&
					  sampler->settings.user_stacks);
	if (stacks_bpf__load(bpf))
		return false;
	sampler->counters = map_window_open(bpf->maps.counters, 0,
					    sampler->cpu_count * sizeof(struct cpu_counters), true)
				    .bytes;
	return sampler->counters && aim(sampler, target) && !stacks_bpf__attach(bpf);
}

struct error *sampler_create(const struct sampler_options *options, const struct target *target,
			     struct sampler **result)
{
	struct sampler *sampler = *result = xcalloc(1, sizeof(*sampler));

	if (!options->verbose)
		libbpf_set_print(NULL);
	sampler->settings = make_settings(options, target);
	sampler->cpu_count = MAX(libbpf_num_possible_cpus(), 1);
	sampler->bpf = stacks_bpf__open();
	return sampler->bpf && load(sampler, target) ? NULL : refusal_explain("load BPF programs");
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	if (sampler->counters)
		munmap(sampler->counters, sampler->cpu_count * sizeof(struct cpu_counters));
	stacks_bpf__destroy(sampler->bpf);
	free(sampler);
}

bool sampler_add_process(struct sampler *sampler, uint32_t pid, bool awaits_exec)
{
	return set_entry(sampler->bpf->maps.processes, pid,
			 &(struct process_state){ .awaits_exec = awaits_exec });
}

void sampler_wait_for_samples(const struct sampler *sampler)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (unsigned int cpu = 0; cpu < sampler->cpu_count; cpu++) {
		const struct cpu_counters *counters = &sampler->counters[cpu];
		uint64_t entered = __atomic_load_n(&counters->entered, __ATOMIC_ACQUIRE);

		while (__atomic_load_n(&counters->left, __ATOMIC_ACQUIRE) < entered)
			sched_yield();
	}
}

struct map_window map_window_open(const struct bpf_map *map, size_t offset, size_t size,
				  bool writable)
{
	size_t slack = offset % getpagesize();
	struct map_window window = { .size = slack + MAX(size, 1) };

	window.base = mmap(NULL, window.size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
			   bpf_map__fd(map), (off_t)(offset - slack));
	if (window.base != MAP_FAILED)
		window.bytes = (char *)window.base + slack;
	return window;
}

void map_window_close(struct map_window *window)
{
	if (window->bytes)
		munmap(window->base, window->size);
}
