/* The calls that hotplug checks make on a machine with 256 CPUs, which are made up. */
#include "capture/host/hotplug.h"
#include "capture/host/perf_ring.h"
#include "cmocka_all.h"

#define CPUS 256
/* Above any real descriptor. */
#define FIRST_FD (1 << 30)

static struct {
	struct cpu_list offline;
	bool is_broken[CPUS];
	unsigned int opened[CPUS];
	unsigned int reads;
} machine;

static struct error *list_online(struct cpu_list *cpus)
{
	*cpus = (struct cpu_list){};
	for (unsigned int cpu = 0; cpu < CPUS; cpu++) {
		if (!cpu_list_has(&machine.offline, cpu))
			cpu_list_add(cpus, cpu);
	}
	return NULL;
}

static int open_event(int cpu)
{
	machine.is_broken[cpu] = false;
	return FIRST_FD + cpu;
}

static ssize_t read_group(int fd, void *group, size_t size)
{
	machine.reads++;
	*(uint64_t *)group = machine.is_broken[fd - FIRST_FD] ? 1 : 2;
	return (ssize_t)size;
}

#define cpu_list_online list_online
#define perf_event_open(attr, pid, cpu, group) ((void)(attr), open_event(cpu))
#define read read_group
#define side_band_open_cpu(band, cpu) NULL
#define side_band_declare_loss(band) (void)0
#include "capture/host/hotplug.c" /* NOLINT(bugprone-suspicious-include): to replace its calls */

static struct error *count_opening(void *context, unsigned int cpu)
{
	(void)context;
	machine.opened[cpu]++;
	return NULL;
}

static struct hotplug start(void)
{
	struct hotplug hotplug;

	memset(&machine, 0, sizeof(machine));
	assert_null(hotplug_init(&hotplug, NULL, NULL));
	assert_null(hotplug_open_each(&hotplug, count_opening, NULL));
	memset(&machine, 0, sizeof(machine));
	return hotplug;
}

TEST(a_check_makes_64_reads_and_four_find_any_cpu_that_blinked)
{
	for (unsigned int cpu = 0; cpu < CPUS; cpu++) {
		CLEANUP(hotplug_deinit) struct hotplug hotplug = start();

		hotplug_check(&hotplug);
		assert_int_equal(machine.reads, 64);
		machine.is_broken[cpu] = true;
		for (int check = 0; check < 4; check++)
			hotplug_check(&hotplug);
		for (unsigned int other = 0; other < CPUS; other++)
			assert_int_equal(machine.opened[other], other == cpu);
	}
}

TEST(the_first_check_finds_a_cpu_that_was_seen_offline)
{
	CLEANUP(hotplug_deinit) struct hotplug hotplug = start();

	cpu_list_add(&machine.offline, 200);
	hotplug_check(&hotplug);
	assert_int_equal(machine.opened[200], 0);
	machine.offline = (struct cpu_list){};
	hotplug_check(&hotplug);
	assert_int_equal(machine.opened[200], 1);
}

TEST(the_first_check_finds_every_cpu_after_a_suspend)
{
	CLEANUP(hotplug_deinit) struct hotplug hotplug = start();

	memset(machine.is_broken + 1, true, CPUS - 1);
	hotplug_check(&hotplug);
	for (unsigned int cpu = 0; cpu < CPUS; cpu++)
		assert_int_equal(machine.opened[cpu], cpu > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_check_makes_64_reads_and_four_find_any_cpu_that_blinked),
		cmocka_unit_test(the_first_check_finds_a_cpu_that_was_seen_offline),
		cmocka_unit_test(the_first_check_finds_every_cpu_after_a_suspend),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
