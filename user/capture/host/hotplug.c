#include "capture/host/hotplug.h"

#include "base/clock.h"
#include "capture/host/kernel_error.h"
#include "capture/host/perf_ring.h"

#define SENTINEL_SIZE 2
/* So that a check costs no more on a larger machine. */
#define READS_PER_CHECK 64

static void cpu_sentinel_close(struct cpu_sentinel *sentinel)
{
	cleanup_close(&sentinel->member);
	cleanup_close(&sentinel->leader);
	sentinel->leader = sentinel->member = -1;
}

static bool cpu_sentinel_open(struct cpu_sentinel *sentinel, unsigned int cpu)
{
	const struct perf_event_attr attr = {
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_DUMMY,
		.read_format = PERF_FORMAT_GROUP,
		.disabled = 1,
	};

	cpu_sentinel_close(sentinel);
	sentinel->leader = perf_event_open(&attr, -1, (int)cpu, -1);
	if (sentinel->leader >= 0)
		sentinel->member = perf_event_open(&attr, -1, (int)cpu, sentinel->leader);
	return sentinel->member >= 0;
}

/* Whether it is open, and its CPU has been online ever since. */
static bool cpu_sentinel_is_intact(const struct cpu_sentinel *sentinel)
{
	struct {
		uint64_t size;
		uint64_t counts[SENTINEL_SIZE];
	} group;

	return sentinel->member >= 0 && read(sentinel->leader, &group, sizeof(group)) > 0 &&
	       group.size == SENTINEL_SIZE;
}

static bool is_wanted(const struct hotplug *hotplug, unsigned int cpu)
{
	return !hotplug->target || target_wants_cpu(hotplug->target, cpu);
}

static struct cpu_sentinel *sentinel_of(struct hotplug *hotplug, unsigned int cpu)
{
	while (hotplug->sentinels.count <= cpu)
		vector_push(&hotplug->sentinels,
			    (struct cpu_sentinel){ -1, -1, hotplug->checked_ns });
	return &hotplug->sentinels.items[cpu];
}

/* The sentinel is the first to be opened, so no other event can end without its knowing. */
static struct error *listen_on(struct hotplug *hotplug, unsigned int cpu)
{
	if (!cpu_sentinel_open(sentinel_of(hotplug, cpu), cpu))
		return kernel_error_explain("open a perf event");
	return side_band_open_cpu(hotplug->band, cpu);
}

struct error *hotplug_init(struct hotplug *hotplug, struct side_band *band,
			   const struct target *target)
{
	struct cpu_list online;

	*hotplug = (struct hotplug){ .band = band, .target = target, .checked_ns = clock_now() };
	TRY(cpu_list_online(&online));
	cpu_list_for_each(cpu, &online)
		TRY(listen_on(hotplug, cpu));
	return NULL;
}

void hotplug_deinit(struct hotplug *hotplug)
{
	vector_for_each(sentinel, &hotplug->sentinels)
		cpu_sentinel_close(sentinel);
	vector_deinit(&hotplug->sentinels);
}

struct error *hotplug_open_each(struct hotplug *hotplug, cpu_opener *open_cpu, void *context)
{
	hotplug->open_cpu = open_cpu;
	hotplug->context = context;
	for (unsigned int cpu = 0; cpu < hotplug->sentinels.count; cpu++) {
		if (is_wanted(hotplug, cpu) && cpu_sentinel_is_intact(sentinel_of(hotplug, cpu)))
			TRY(open_cpu(context, cpu));
	}
	return NULL;
}

/* It fails on a CPU that is half way up or down. The next check then tries again. */
static void reopen(struct hotplug *hotplug, unsigned int cpu)
{
	AUTO(error) error = listen_on(hotplug, cpu);

	side_band_declare_loss(hotplug->band);
	if (is_wanted(hotplug, cpu)) {
		if (!error && hotplug->open_cpu)
			error = hotplug->open_cpu(hotplug->context, cpu);
		hotplug->unwatched_ns += clock_now() - sentinel_of(hotplug, cpu)->checked_ns;
	}
	if (error)
		cpu_sentinel_close(sentinel_of(hotplug, cpu));
}

/* Takes the CPUs in turn. After one break it reads all, as a suspend breaks nearly all. */
static void check(struct hotplug *hotplug, unsigned int most_reads)
{
	uint64_t now = clock_now();
	struct cpu_list online;
	AUTO(error) unreadable = cpu_list_online(&online);

	if (unreadable)
		return;
	cpu_list_for_each(cpu, &online)
		sentinel_of(hotplug, cpu);

	unsigned int first = hotplug->next_cpu, count = hotplug->sentinels.count, reads = 0;

	for (unsigned int i = 0; i < count; i++) {
		unsigned int cpu = (first + i) % count;
		struct cpu_sentinel *sentinel = &hotplug->sentinels.items[cpu];

		if (!cpu_list_has(&online, cpu)) {
			cpu_sentinel_close(sentinel);
		} else if (sentinel->member < 0) {
			reopen(hotplug, cpu);
		} else if (reads == most_reads) {
			continue;
		} else {
			reads++;
			hotplug->next_cpu = cpu + 1;
			if (!cpu_sentinel_is_intact(sentinel)) {
				most_reads = CPU_LIMIT;
				reopen(hotplug, cpu);
			}
		}
		sentinel->checked_ns = now;
	}
	hotplug->checked_ns = now;
}

void hotplug_check(struct hotplug *hotplug)
{
	check(hotplug, READS_PER_CHECK);
}

void hotplug_add_note(struct hotplug *hotplug, bool resets, struct profile *profile)
{
	check(hotplug, CPU_LIMIT);
	if (hotplug->unwatched_ns)
		profile_add_note(
			profile,
			"A CPU came online during the run. Up to %.2f s of CPU time passed "
			"before sampling began there, and has no samples.",
			(double)hotplug->unwatched_ns / SECOND);
	if (resets)
		hotplug->unwatched_ns = 0;
}
