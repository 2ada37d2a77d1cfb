#include "profile/model/profile.h"

#include "cmocka_all.h"

TEST(strings_are_printable_and_kept_once)
{
	AUTO(profile) profile = profile_create();
	uint32_t id = profile_add_string(profile, "a\nb");

	assert_int_equal(profile_add_string(profile, ""), 0);
	assert_string_equal(profile_string(profile, id), "a_b");
	assert_int_equal(profile_add_string(profile, "a_b"), id);
}

TEST(equal_locations_are_kept_apart)
{
	AUTO(profile) profile = profile_create();

	assert_int_equal(profile_append_location(profile, 0, 16), 0);
	assert_int_equal(profile_append_location(profile, 0, 16), 1);
}

TEST(a_stack_keeps_its_order_and_may_be_empty)
{
	AUTO(profile) profile = profile_create();
	const uint32_t locations[] = { 1, 2, 1 };
	uint32_t id = profile_add_stack(profile, locations, 2);

	assert_int_not_equal(profile_add_stack(profile, locations + 1, 2), id);
	assert_int_equal(profile_add_stack(profile, locations, 2), id);
	assert_int_equal(profile_stack(profile, id).depth, 2);
	assert_int_equal(profile_stack(profile, id).locations[1], 2);
	assert_int_equal(profile_stack(profile, profile_add_stack(profile, NULL, 0)).depth, 0);
}

TEST(samples_merge_only_when_task_stack_and_reason_agree)
{
	AUTO(profile) profile = profile_create();

	profile_add_sample(profile, (struct profile_sample){ .count = 1, .weight = 10 });
	profile_add_sample(profile, (struct profile_sample){ .task = 1, .count = 1 });
	profile_add_sample(profile, (struct profile_sample){ .stack = 1, .count = 1 });
	profile_add_sample(profile, (struct profile_sample){ .truncated = 1, .count = 1 });
	profile_add_sample(profile, (struct profile_sample){ .count = 0.5, .weight = 5 });
	assert_int_equal(profile->samples.count, 4);
	assert_true(profile->samples.items[0].count == 1.5);
	assert_true(profile->samples.items[0].weight == 15);
	assert_true(profile_total_count(profile) == 4.5);
}

TEST(setting_lines_replaces_those_of_one_location)
{
	AUTO(profile) profile = profile_create();
	const struct profile_line lines[] = { { 1, 10 }, { 2, 20 } };

	profile_set_lines(profile, profile_append_location(profile, 0, 1), lines, 2);
	profile_set_lines(profile, profile_append_location(profile, 0, 2), lines, 2);
	profile_set_lines(profile, 0, lines + 1, 1);

	const struct profile_location *locations = profile->locations.items;

	assert_int_equal(locations[0].line_count, 1);
	assert_int_equal(profile->lines.items[locations[0].first_line].line, 20);
	assert_int_equal(locations[1].line_count, 2);
	assert_int_equal(profile->lines.items[locations[1].first_line].line, 10);
}

TEST(losses_are_summed_by_reason)
{
	AUTO(profile) profile = profile_create();

	profile_add_loss(profile, "full", 2);
	profile_add_loss(profile, "none", 0);
	profile_add_loss(profile, "late", 4);
	profile_add_loss(profile, "full", 3);
	assert_int_equal(profile->losses.count, 2);
	assert_int_equal(profile->losses.items[0].count, 5);
	assert_int_equal(profile_total_lost(profile), 9);
}

TEST(a_repeated_note_is_kept_once)
{
	AUTO(profile) profile = profile_create();

	for (int i = 0; i < 4; i++)
		profile_add_note(profile, "note %d", i % 2);
	assert_int_equal(profile->notes.count, 2);
	assert_string_equal(profile_string(profile, profile->notes.items[1]), "note 1");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(strings_are_printable_and_kept_once),
		cmocka_unit_test(equal_locations_are_kept_apart),
		cmocka_unit_test(a_stack_keeps_its_order_and_may_be_empty),
		cmocka_unit_test(samples_merge_only_when_task_stack_and_reason_agree),
		cmocka_unit_test(setting_lines_replaces_those_of_one_location),
		cmocka_unit_test(losses_are_summed_by_reason),
		cmocka_unit_test(a_repeated_note_is_kept_once),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
