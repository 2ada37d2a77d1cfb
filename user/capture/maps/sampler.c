#include "capture/maps/sampler.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "capture/host/kernel_error.h"
#include "capture/maps/map_sizes.h"

static const char *const program_names[PROGRAM_COUNT] = { "on_sample", "set_snapshot",
							  "count_open_waits" };

/* libbpf 1.1 has such a probe, but takes a newer kernel's words of refusal for a yes. */
static bool lacks_counter_times(void)
{
	const struct bpf_insn call[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	char log[1024] = "";
	LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log, .log_size = sizeof(log));

	/* It never loads, for want of arguments. */
	bpf_prog_load(BPF_PROG_TYPE_PERF_EVENT, NULL, "GPL", call, ARRAY_SIZE(call), &options);
	return strstr(log, "cannot use helper");
}

static struct sampler_settings make_settings(const struct sampler_options *options,
					     const struct target *target)
{
	struct stat cgroup = {};

	fstat(target->cgroup_fd, &cgroup);

	struct sampler_settings settings = {
		.target = target->kind,
		.target_cgroup = cgroup.st_ino,
		.min_block_ns = options->min_block_ns,
		.method = options->method,
		.max_depth = MIN(options->max_depth ?: UNWIND_MAX_DEPTH, UNWIND_MAX_DEPTH),
		.loader_slot = MAX(libbpf_num_possible_cpus(), 1),
		.counter_count = options->counter_count,
		.follow_children = target->kind == TARGET_PROCESSES && !target->options->no_inherit,
		.user_stacks = !options->no_user_stacks,
		.kernel_stacks = !options->no_kernel_stacks,
		.idle = options->idle,
		.precise = options->precise,
		.accesses = options->accesses,
		.waits = options->waits,
		.bare_counters = options->counter_count && lacks_counter_times(),
		.timed = options->timed,
	};

	arc4random_buf(&settings.seed, sizeof(settings.seed));
	/* The kernel cuts a name short in the same way. */
	snprintf(settings.comm, sizeof(settings.comm), "%s", target->options->comm ?: "");
	return settings;
}

static struct sampler *open_sampler(void)
{
	struct sampler *sampler = xcalloc(1, sizeof(*sampler));

	memset(sampler->programs, -1, sizeof(sampler->programs));
	sampler->bpf = stacks_bpf__open();
	return sampler;
}

static bool map_state(struct sampler *sampler)
{
	const struct stacks_bpf *bpf = sampler->bpf;

	sampler->state_view = map_view_open(bpf->maps.bss, 0, sizeof(*sampler->state), true);
	sampler->counters_view = map_view_open(
		bpf->maps.counters, 0, sampler->cpu_slot_count * sizeof(struct cpu_state), true);
	sampler->state = sampler->state_view.bytes;
	sampler->counters = sampler->counters_view.bytes;
	return sampler->state && sampler->counters;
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
	sampler->state->counting_since_ns = UINT64_MAX;
	return !bpf_prog_test_run_opts(bpf_program__fd(sampler->bpf->progs.meet_loader), &run);
}

/* Each program costs the verifier time. */
static void choose_programs(const struct stacks_bpf *bpf, const struct sampler_options *options,
			    const struct target *target)
{
	bpf_program__set_autoattach(bpf->progs.meet_loader, false);
	bpf_program__set_autoattach(bpf->progs.set_snapshot, false);
	bpf_program__set_autoattach(bpf->progs.count_open_waits, false);
	bpf_program__set_autoattach(bpf->progs.find_targets, false);
	bpf_program__set_autoload(bpf->progs.on_free, target->kind == TARGET_PROCESSES);
	bpf_program__set_autoload(bpf->progs.on_address_chosen,
				  options->method != UNWIND_COPY && !options->no_user_stacks);
	bpf_program__set_autoload(bpf->progs.on_counters_switch, options->counter_count);
	bpf_program__set_autoload(bpf->progs.on_switch, options->waits);
	bpf_program__set_autoload(bpf->progs.on_wakeup, options->waits);
	bpf_program__set_autoload(bpf->progs.count_open_waits, options->waits);
	bpf_program__set_autoload(bpf->progs.find_targets, options->finds_targets);
}

static bool load(struct sampler *sampler, const struct sampler_options *options,
		 const struct target *target)
{
	struct stacks_bpf *bpf = sampler->bpf;

	sampler->settings = make_settings(options, target);
	sampler->cpu_slot_count = sampler->settings.loader_slot + 1;
	map_sizes_choose(sampler, options, target);
	bpf->rodata->settings = sampler->settings;
	choose_programs(bpf, options, target);
	if (stacks_bpf__load(bpf))
		return false;
	for (int i = 0; i < PROGRAM_COUNT; i++)
		sampler->programs[i] = fcntl(bpf_program__fd(bpf_object__find_program_by_name(
						     bpf->obj, program_names[i])),
					     F_DUPFD_CLOEXEC, 0);
	return map_state(sampler) && aim(sampler, target) && !stacks_bpf__attach(bpf);
}

struct error *sampler_create(const struct sampler_options *options, const struct target *target,
			     struct sampler **result)
{
	if (!options->verbose)
		libbpf_set_print(NULL);

	struct sampler *sampler = *result = open_sampler();

	return sampler->bpf && load(sampler, options, target) ?
		       NULL :
		       kernel_error_explain("load BPF programs");
}

/* bpffs allows no dot in a name, and libbpf has one in those of global data. */
static const char *pin_name_of(const struct bpf_map *map)
{
	const char *dot = strrchr(bpf_map__name(map), '.');

	return dot ? dot + 1 : bpf_map__name(map);
}

struct error *sampler_pin(const struct sampler *sampler, const struct pin *pin)
{
	const struct bpf_object_skeleton *skeleton = sampler->bpf->skeleton;
	struct bpf_map *map;
	bool works = true;

	bpf_object__for_each_map(map, sampler->bpf->obj) works =
		works && pin_put(pin, bpf_map__fd(map), "map_%s", pin_name_of(map));
	for (int i = 0; works && i < PROGRAM_COUNT; i++)
		works = sampler->programs[i] < 0 ||
			pin_put(pin, sampler->programs[i], "program_%s", program_names[i]);
	for (int i = 0; works && i < skeleton->prog_cnt; i++) {
		const struct bpf_link *link = *skeleton->progs[i].link;

		works = !link ||
			pin_put(pin, bpf_link__fd(link), "link_%s", skeleton->progs[i].name);
	}
	return works ? NULL : error_create("cannot pin %s: %m", pin->name);
}

static bool reuse_maps(struct sampler *sampler, const struct pin *pin)
{
	struct bpf_map *map;

	bpf_object__for_each_map(map, sampler->bpf->obj)
	{
		AUTO_CLOSE int fd = pin_get(pin, "map_%s", pin_name_of(map));

		if (fd < 0 || bpf_map__reuse_fd(map, fd))
			return false;
	}

	AUTO_MAP_VIEW settings =
		map_view_open(sampler->bpf->maps.rodata, 0, sizeof(sampler->settings), false);

	if (!settings.bytes)
		return false;
	memcpy(&sampler->settings, settings.bytes, sizeof(sampler->settings));
	sampler->cpu_slot_count = sampler->settings.loader_slot + 1;
	return map_state(sampler);
}

struct error *sampler_adopt(const struct pin *pin, struct sampler **result)
{
	struct sampler *sampler = *result = open_sampler();

	if (!sampler->bpf || !reuse_maps(sampler, pin))
		return error_advise(error_create("cannot open the maps of %s: %m", pin->name),
				    "`bpfprof stop %s` clears it.", pin->name);
	for (int i = 0; i < PROGRAM_COUNT; i++)
		sampler->programs[i] = pin_get(pin, "program_%s", program_names[i]);
	return NULL;
}

void sampler_destroy(struct sampler *sampler)
{
	if (!sampler)
		return;
	for (int i = 0; i < PROGRAM_COUNT; i++)
		cleanup_close(&sampler->programs[i]);
	map_view_close(&sampler->state_view);
	map_view_close(&sampler->counters_view);
	stacks_bpf__destroy(sampler->bpf);
	free(sampler);
}

bool sampler_add_process(struct sampler *sampler, uint32_t pid, bool awaits_exec)
{
	sampler->state->may_be_listed[pid % LISTED_FILTER_SIZE] = true;
	return set_entry(
		sampler->bpf->maps.processes, pid,
		&(struct process_state){ .born_ns = clock_now(), .awaits_exec = awaits_exec });
}

bool sampler_find_process(const struct sampler *sampler, uint32_t pid, struct process_state *state)
{
	return !bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.processes), &pid, state);
}

/* In one call, since a walk by key starts again whenever its key is deleted. */
void sampler_list_processes(const struct sampler *sampler, pid_list *pids)
{
	const struct bpf_map *map = sampler->bpf->maps.processes;
	uint32_t count = bpf_map__max_entries(map), position;
	AUTO_FREE struct process_state *states = xcalloc(count, sizeof(*states));

	vector_reserve(pids, count);

	int result = bpf_map_lookup_batch(bpf_map__fd(map), NULL, &position, pids->items, states,
					  &count, NULL);

	pids->count = !result || result == -ENOENT ? count : 0;
}

int sampler_find_targets(const struct sampler *sampler)
{
	AUTO_CLOSE int link = bpf_link_create(bpf_program__fd(sampler->bpf->progs.find_targets), 0,
					      BPF_TRACE_ITER, NULL);
	int fd = link < 0 ? -1 : bpf_iter_create(link);

	return MAX(fd, -1);
}

void sampler_run(const struct sampler *sampler, enum sampler_program program, const void *context,
		 size_t size)
{
	LIBBPF_OPTS(bpf_test_run_opts, run, .ctx_in = context, .ctx_size_in = size);

	if (sampler->programs[program] >= 0)
		bpf_prog_test_run_opts(sampler->programs[program], &run);
}

void sampler_wait_for_samples(const struct sampler *sampler)
{
	__atomic_thread_fence(__ATOMIC_SEQ_CST);
	for (unsigned int cpu_slot = 0; cpu_slot < sampler->cpu_slot_count; cpu_slot++) {
		const struct cpu_state *counters = &sampler->counters[cpu_slot];
		uint64_t entered = __atomic_load_n(&counters->entered, __ATOMIC_ACQUIRE);

		while (__atomic_load_n(&counters->left, __ATOMIC_ACQUIRE) < entered)
			sched_yield();
	}
}

struct cpu_state sampler_totals(const struct sampler *sampler)
{
	struct cpu_state totals = {};

	for (unsigned int cpu_slot = 0; cpu_slot < sampler->cpu_slot_count; cpu_slot++) {
		totals.entered += sampler->counters[cpu_slot].entered;
		totals.busy_ns += sampler->counters[cpu_slot].busy_ns;
		for (int reason = 0; reason < LOSS_REASON_COUNT; reason++)
			totals.lost[reason] += sampler->counters[cpu_slot].lost[reason];
	}
	return totals;
}
