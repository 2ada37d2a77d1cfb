/* The event parser, on the made-up machines of tests/data/pmus. */
#include <errno.h>
#include <ftw.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/text.h"
#include "capture/memory/memory_events.h"
#include "cmocka_all.h"
#include "made_machines.h"

#define ATOM_TYPE 110

static char folder[] = P_tmpdir "/bpfprof-events-XXXXXX";

static int make_machines(void **unused)
{
	(void)unused;
	if (!mkdtemp(folder))
		return -1;
	made_machine_write(folder, "intel");
	made_machine_write(folder, "hybrid");
	made_machine_write(folder, "amd");
	return setenv("LIBPFM_FORCE_PMU", "skl", 1);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
	(void)status, (void)kind, (void)walk;
	return remove(path);
}

static int remove_machines(void **unused)
{
	(void)unused;
	return nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static struct event_list *list_on(const char *machine)
{
	AUTO_FREE char *root = xasprintf("%s/%s", folder, machine);

	return event_list_create(root);
}

static struct event_list *parse(const char *machine, const char *text, size_t count)
{
	struct event_list *list = list_on(machine);
	AUTO(error) error = event_list_parse(list, text);

	assert_string_equal(error ? error->cause : "", "");
	assert_int_equal(list->events.count, count);
	return list;
}

static void assert_event(const struct event_list *list, size_t index, uint32_t type,
			 uint64_t config, size_t leader)
{
	assert_int_equal(list->events.items[index].attr.type, type);
	assert_int_equal(list->events.items[index].attr.config, config);
	assert_int_equal(list->events.items[index].leader, leader);
}

static void assert_refused(const char *machine, const char *text, const char *expected)
{
	AUTO(event_list) list = list_on(machine);
	AUTO(error) error = event_list_parse(list, text);
	AUTO_FREE char *said =
		error ? xasprintf("%s. %s", error->cause, error->remedy ?: "") : xstrdup("nothing");

	if (!strstr(said, expected))
		fail_msg("%s: expected '%s', got '%s'", text, expected, said);
	assert_true(error && error->usage);
	assert_int_equal(list->events.count, 0);
}

TEST(generic_events_parse_without_a_pmu)
{
	AUTO(event_list) list = parse("none", "instructions, faults,LLC-store-misses,r1a8", 4);

	assert_event(list, 0, PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS, 0);
	assert_event(list, 1, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 1);
	assert_event(list, 2, PERF_TYPE_HW_CACHE, 0x10102, 2);
	assert_event(list, 3, PERF_TYPE_RAW, 0x1a8, 3);
}

TEST(a_named_event_takes_terms_and_modifiers)
{
	AUTO(event_list) list = parse("intel", "{mem-loads-aux,cpu/mem-loads,ldlat=30/P}", 2);
	const struct event *loads = &list->events.items[1];

	assert_event(list, 0, 4, 0x8203, 0);
	assert_event(list, 1, 4, 0x1cd, 0);
	assert_int_equal(loads->attr.config1, 30 | 3);
	assert_true(loads->is_most_precise);
	assert_string_equal(loads->name, "cpu/mem-loads,ldlat=30/P");
}

TEST(a_field_may_lie_in_two_places)
{
	AUTO(event_list) list =
		parse("amd", "cpu/event=0x1a0,umask=1,name=x,period=16/,ibs_op//", 2);

	assert_event(list, 0, 4, 0x1000001a0, 0);
	assert_string_equal(list->events.items[0].name, "x");
	assert_int_equal(list->events.items[0].attr.sample_period, 16);
	assert_event(list, 1, 111, 0, 1);
}

TEST(uncore_events_have_units_and_boxes)
{
	AUTO(event_list) list = parse("intel", "energy-pkg,imc/cas_count_read/", 3);

	assert_string_equal(list->events.items[0].unit, "Joules");
	assert_true(list->events.items[0].scale == 0x1p-32);
	assert_event(list, 2, 122, 0xcf05, 2);
	assert_int_equal(list->events.items[2].first_part, 1);
	assert_true(list->events.items[2].pmu->is_uncore);
}

TEST(a_hybrid_cpu_gets_a_group_for_each_kind_of_core)
{
	AUTO(event_list) list = parse("hybrid", "{cycles,r3c,cs},cpu/mem-loads/", 7);
	const struct event *events = list->events.items;

	assert_event(list, 0, PERF_TYPE_HARDWARE, 4ULL << 32, 0);
	assert_event(list, 1, PERF_TYPE_HARDWARE, (uint64_t)ATOM_TYPE << 32, 1);
	assert_event(list, 2, 4, 0x3c, 0);
	assert_event(list, 3, ATOM_TYPE, 0x3c, 1);
	assert_event(list, 4, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 4);
	assert_event(list, 5, 4, 0x1cd, 5);
	assert_event(list, 6, ATOM_TYPE, 0x5d0, 6);
	assert_true(event_runs_on_cpu(&events[0], 0) && !event_runs_on_cpu(&events[0], 1));
	assert_true(event_runs_on_cpu(&events[1], 1) && !event_runs_on_cpu(&events[1], 0));
}

TEST(vendor_names_come_from_libpfm)
{
#ifndef __x86_64__
	skip(); /* libpfm4 holds only its own architecture's tables */
#endif
	AUTO(event_list)
	list = parse("intel", "mem_load_retired.l3_miss:upp,INST_RETIRED:ANY_P:c=2:i", 2);
	const struct perf_event_attr *attr = &list->events.items[0].attr;

	assert_event(list, 0, 4, 0x20d1, 0);
	assert_true(attr->exclude_kernel && !attr->exclude_user && attr->precise_ip == 2);
	assert_event(list, 1, 4, 0x28000c0, 1);
	assert_refused("intel", "mem_load_retired", "`bpfprof list mem_load_retired`");
	assert_refused("intel", "mem_lod_retired.l3_miss", "mean MEM_LOAD_RETIRED.L3_MISS?");
}

TEST(a_wrong_name_gets_the_nearest)
{
	assert_refused("none", "cs,cylces:u", "no event cylces. Did you mean cycles?");
	assert_refused("none", "L1-dcache-load-mises", "mean L1-dcache-load-misses?");
	assert_refused("intel", "mem-lods", "mean mem-loads?");
	assert_refused("intel", "cpu/umsk=1/", "mean umask?");
	assert_refused("none", "qqqqqqq", "qqqqqqq. `bpfprof list`");
	assert_refused("none", "cpu/event=1/", "no PMU");
}

TEST(bad_spellings_are_refused)
{
	static const char *const cases[][2] = {
		{ "", "is missing" },
		{ "cs,", "is missing" },
		{ "{}", "is missing" },
		{ "{cs,{cs}}", "is missing" },
		{ "{cs", "closing brace" },
		{ "cs}", "not expected" },
		{ "cs cs", "not expected" },
		{ "cpu/event=1", "closing slash" },
		{ "cpu/event=0x100/", "at most 0xff" },
		{ "cpu/event=x/", "takes a number" },
		{ "cpu/../", "no event or field" },
		{ "cycles/umask=1/", "no term" },
		{ "cycles:z", "not modifiers" },
		{ "cycles:uu", "not modifiers" },
		{ "{cycles:pp}:pp", "more precise" },
		{ "iTLB-stores", "no event" },
		{ "r11112222333344445", "no event" },
		{ "by_rank", "needs a value for umask" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_refused("intel", cases[i][0], cases[i][1]);
}

TEST(the_highest_precision_is_kept)
{
	AUTO(event_list) list = parse("none", "page-faults/period=1000/uP", 1);
	struct event *event = list->events.items;
	AUTO_CLOSE int fd = event_open(event, (struct event_place){ 0, -1, -1, false });

	if (fd < 0 && (errno == EACCES || errno == EPERM))
		skip(); /* perf events are forbidden to this user */
	assert_true(fd >= 0);
	assert_int_equal(event->attr.precise_ip, 3);
}

static void each_pmu_has_its_memory_events(void **unused)
{
	static const char *const expected[][2] = {
		{ "intel", "{cpu/mem-loads-aux/,cpu/mem-loads,ldlat=30/P},cpu/mem-stores/P" },
		{ "hybrid", "cpu_core/mem-loads,ldlat=30/P,cpu_atom/mem-loads,ldlat=30/P" },
		{ "amd", "ibs_op//" },
	};

	(void)unused;
	for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
		AUTO(event_list) list = list_on(expected[i][0]);
		AUTO_FREE char *text = memory_events_default(&list->pmus);

		assert_string_equal(text, expected[i][1]);
		assert_null(event_list_parse(list, text));
		assert_int_equal(!!strstr(list->events.items[0].name, "aux"), i == 0);
		assert_true(i != 0 || !strstr(list->events.items[1].name, "aux"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(generic_events_parse_without_a_pmu),
		cmocka_unit_test(a_named_event_takes_terms_and_modifiers),
		cmocka_unit_test(a_field_may_lie_in_two_places),
		cmocka_unit_test(uncore_events_have_units_and_boxes),
		cmocka_unit_test(a_hybrid_cpu_gets_a_group_for_each_kind_of_core),
		cmocka_unit_test(vendor_names_come_from_libpfm),
		cmocka_unit_test(a_wrong_name_gets_the_nearest),
		cmocka_unit_test(bad_spellings_are_refused),
		cmocka_unit_test(the_highest_precision_is_kept),
		cmocka_unit_test(each_pmu_has_its_memory_events),
	};

	return cmocka_run_group_tests(tests, make_machines, remove_machines);
}
