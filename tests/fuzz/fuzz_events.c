/* A byte that picks one of the made-up machines, and a list of events. */
#include "capture/events/events.h"
#include "harness.h"
#include "made_machines.h"

#define MACHINES_FOLDER FUZZ_FOLDER "/machines"

/* The last has no PMU. */
static const char *const machines[] = { "intel", "hybrid", "amd", "none" };

void fuzz_write_seeds(void)
{
	for (uint8_t i = 0; i < (uint8_t)ARRAY_SIZE(machines) - 1; i++) {
		made_machine_write(MACHINES_FOLDER, machines[i]);
		seed_add_literals(LISTED(i), "tests/unit/test_events.c");
	}
	seed_add(LISTED(0),
		 LITERAL("inst_retired.any_p:c=2:u,{cs,unhalted_core_cycles/period=9/}:kW"));
}

/* Kept from run to run, since reading sysfs would take most of the time. */
static struct event_list *empty_list_on(size_t machine)
{
	static struct event_list *lists[ARRAY_SIZE(machines)];

	if (!lists[machine]) {
		AUTO_FREE char *root = xasprintf(MACHINES_FOLDER "/%s", machines[machine]);

		/* A model with few events, as each unknown name is compared with all of them. */
		setenv("LIBPFM_FORCE_PMU", "atom", 1);
		lists[machine] = event_list_create(root);
		assert_int_equal(!lists[machine]->pmus.all.count,
				 machine == ARRAY_SIZE(machines) - 1);
	}
	event_list_truncate(lists[machine], 0);
	return lists[machine];
}

/* What perf_event_open(2) asks of an event and of its group. */
static void check_event(const struct event_list *list, size_t index)
{
	const struct event *event = &list->events.items[index];

	assert_true(event->leader <= index && event->first_part <= index);

	const struct event *leader = &list->events.items[event->leader];

	assert_true(*event->name && event->scale > 0);
	assert_int_equal(event->attr.size, sizeof(event->attr));
	assert_int_equal(leader->leader, event->leader);
	assert_int_equal(list->events.items[event->first_part].first_part, event->first_part);
	assert_false(event->attr.exclude_user && event->attr.exclude_kernel &&
		     event->attr.exclude_hv);
	assert_false(event->attr.exclude_guest && event->attr.exclude_host);
	if (leader == event)
		return;
	assert_false(event->attr.pinned || event->attr.exclusive);
	if (event->pmu && leader->pmu && event->pmu->has_cpus && leader->pmu->has_cpus)
		assert_ptr_equal(event->pmu, leader->pmu);
}

/* A list means the same wherever it stands. */
static void assert_repeats(const struct event_list *list, size_t count)
{
	assert_int_equal(list->events.count, 2 * count);
	for (const struct event *first = list->events.items; first < list->events.items + count;
	     first++) {
		assert_string_equal(first->name, first[count].name);
		assert_memory_equal(&first->attr, &first[count].attr, sizeof(first->attr));
		assert_int_equal(first->leader + count, first[count].leader);
	}
}

void fuzz_one(struct cursor input)
{
	struct event_list *list = empty_list_on(cursor_u8(&input) % ARRAY_SIZE(machines));
	AUTO_FREE char *text = input_text(input);
	AUTO(error) error = event_list_parse(list, text);
	size_t count = list->events.count;

	assert_int_equal(!error, count > 0);
	if (error) {
		assert_true(error->usage && *error->cause);
		return;
	}
	for (size_t i = 0; i < count; i++)
		check_event(list, i);
	assert_null(event_list_parse(list, text));
	assert_repeats(list, count);
	event_list_truncate(list, 0);
}
