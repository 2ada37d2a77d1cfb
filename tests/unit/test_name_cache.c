#include "profile/naming/name_cache.h"

#include <unistd.h>

#include "base/files.h"
#include "cmocka_all.h"

#define ADDRESSES 1000

static struct file_query query_of(int fd, size_t count)
{
	struct file_query query = { .fd = fd, .root_fd = -1, .path = "/app", .build_id = "ab12" };

	for (uint64_t address = 0; address < count; address++)
		vector_push(&query.addresses, address);
	return query;
}

/* Offers the name fN for each address N. */
static void offer(struct name_cache *cache, int fd, uint32_t line, const char *note)
{
	struct file_query query = query_of(fd, ADDRESSES);
	AUTO(code_names) names = code_names_create(&query.addresses);

	vector_for_each(place, &names->places) {
		AUTO_FREE char *name = xasprintf("f%lu", place->address);
		struct code_frame frame = code_names_plain_frame(names, name);

		frame.line = line;
		code_names_add_frame(names, place, frame);
	}
	if (note)
		code_names_add_note(names, "%s", note);
	name_cache_add(cache, name_cache_key_of(&query), &query, names);
	vector_deinit(&query.addresses);
}

/* Checks that each known address has its own name, and that the others are still asked for. */
static size_t count_known(const struct name_cache *cache, int fd)
{
	struct file_query query = query_of(fd, ADDRESSES + 1);
	AUTO(code_names) known = name_cache_take_known(cache, name_cache_key_of(&query), &query);

	vector_for_each(place, &known->places) {
		AUTO_FREE char *name = xasprintf("f%lu", place->address);

		assert_string_equal(
			code_names_string(known, known->frames.items[place->first_frame].name),
			name);
	}
	assert_int_equal(known->places.count + query.addresses.count, ADDRESSES + 1);
	assert_int_equal(*vector_last(&query.addresses), ADDRESSES);
	vector_deinit(&query.addresses);
	return known->places.count;
}

TEST(names_are_reused_only_for_the_same_unchanged_file)
{
	AUTO(name_cache) cache = name_cache_create(NAME_CACHE_USUAL_BYTES);
	AUTO_CLOSE int file = file_from_bytes("code", 4);
	AUTO_CLOSE int same_build_id = file_from_bytes("code", 4);

	offer(cache, file, 1, NULL);
	assert_int_equal(count_known(cache, file), ADDRESSES);
	assert_int_equal(count_known(cache, same_build_id), 0);
	assert_int_equal(pwrite(file, "more code", 9, 0), 9);
	assert_int_equal(count_known(cache, file), 0);
}

TEST(an_answer_that_could_improve_is_not_kept)
{
	AUTO(name_cache) cache = name_cache_create(NAME_CACHE_USUAL_BYTES);
	AUTO_CLOSE int file = file_from_bytes("code", 4);

	offer(cache, file, 0, NULL);
	offer(cache, file, 1, "Its DWARF is too slow to read.");
	assert_int_equal(count_known(cache, file), 0);
}

TEST(a_full_cache_stops_growing_and_then_starts_again)
{
	AUTO(name_cache) cache = name_cache_create(100 * sizeof(struct code_place));
	AUTO_CLOSE int first = file_from_bytes("code", 4);
	AUTO_CLOSE int second = file_from_bytes("code", 4);

	offer(cache, first, 1, NULL);
	assert_in_range(count_known(cache, first), 1, 100);
	offer(cache, second, 1, NULL);
	assert_int_equal(count_known(cache, first), 0);
	assert_in_range(count_known(cache, second), 1, 100);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_are_reused_only_for_the_same_unchanged_file),
		cmocka_unit_test(an_answer_that_could_improve_is_not_kept),
		cmocka_unit_test(a_full_cache_stops_growing_and_then_starts_again),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
