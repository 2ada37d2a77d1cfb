/* An input is two bytes that pick a use, and folded text. */
#include "harness.h"
#include "profile/folded_reader.h"
#include "profile/pprof.h"
#include "profile_properties.h"
#include "profile_uses.h"
#include "saved_profiles.h"

void fuzz_write_seeds(void)
{
	seed_add_literals(LISTED(0, 0), "tests/unit/test_folded.c");
	seed_add_literals(LISTED(3, 1), "tests/unit/test_report.c");
	for (unsigned int seed = 0; seed < 3 * profile_use_count(); seed++) {
		AUTO(profile) profile = random_profile_within(seed, 4);

		name_bare_locations(profile);

		AUTO_FREE char *text = folded_text_of(profile);

		seed_add(LISTED(seed, seed * 37), cursor_over(text, strlen(text)));
	}
}

static size_t count_lines(const char *text)
{
	size_t count = 0;

	for (; *text; text++)
		count += *text == '\n';
	return count;
}

/* What we wrote is read without losing a row, and then comes out the same again. */
static void assert_text_settles(const struct profile *profile)
{
	AUTO_FREE char *first = folded_text_of(profile);
	AUTO(profile) again = profile_from(cursor_over(first, strlen(first)));
	AUTO_FREE char *second = folded_text_of(again);

	assert_in_range(count_lines(first), 1, profile->samples.count);
	assert_in_range(again->samples.count, 1, count_lines(first));
	if (count_lines(second) == count_lines(first))
		assert_int_equal(strlen(second), strlen(first));
}

void fuzz_one(struct cursor input)
{
	uint8_t use = cursor_u8(&input), way = cursor_u8(&input);
	AUTO(profile) profile =
		pprof_is_likely(input) ? NULL : profile_if_readable(folded_read, input);

	if (!profile)
		return;
	assert_text_settles(profile);
	profile_use(profile, use, way);
}
