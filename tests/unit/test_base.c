/* The cursor, the containers, text and errors. */
#include "base/error.h"
#include "base/interner.h"
#include "base/text.h"
#include "cmocka_all.h"

TEST(a_cursor_reads_little_endian_and_fails_for_good)
{
	struct cursor cursor = LISTED(1, 2, 3, 4, 5);

	assert_int_equal(cursor_u16(&cursor), 0x201);
	assert_false(cursor.failed);
	assert_int_equal(cursor_u32(&cursor), 0);
	assert_int_equal(cursor_u8(&cursor), 0);
	assert_true(cursor.failed);
}

TEST(a_cursor_cannot_be_moved_or_split_past_its_end)
{
	struct cursor cursor = LISTED(1, 2, 3);

	assert_false(cursor_at(cursor, 3).failed);
	assert_true(cursor_at(cursor, UINT64_MAX).failed);
	assert_int_equal(cursor_split(&cursor, 2).left, 2);
	assert_true(cursor_split(&cursor, 2).failed);
}

TEST(leb128_has_a_sign_and_at_most_ten_bytes)
{
	struct cursor cursor = LITERAL("\xe5\x8e\x26\xc0\xbb\x78"
				       "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x7f"
				       "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\x01");

	assert_int_equal(cursor_uleb128(&cursor), 624485);
	assert_int_equal(cursor_sleb128(&cursor), -123456);
	assert_int_equal(cursor_sleb128(&cursor), INT64_MIN);
	assert_false(cursor.failed);
	assert_int_equal(cursor_uleb128(&cursor), 0);
	assert_true(cursor.failed);
}

TEST(a_string_must_end_inside_the_cursor)
{
	struct cursor cursor = LISTED('a', 0, 'b');

	assert_string_equal(cursor_string(&cursor), "a");
	assert_null(cursor_string(&cursor));
}

TEST(an_interner_keeps_ids_and_keys_in_place_as_it_grows)
{
	AUTO_INTERNER interner = {};
	const void *first = interner_key(&interner, interner_add(&interner, "first", 5));
	uint32_t id = 0;

	for (uint32_t i = 1; i < 50000; i++)
		assert_int_equal(interner_add(&interner, &i, sizeof(i)), i);
	for (uint32_t i = 1; i < 50000; i++)
		assert_true(interner_find(&interner, &i, sizeof(i), &id) && id == i);
	assert_int_equal(interner_add(&interner, "first", 5), 0);
	assert_ptr_equal(interner_key(&interner, 0), first);
	assert_string_equal(first, "first");
}

TEST(keys_of_any_size_are_distinct_and_aligned)
{
	const size_t sizes[] = { 0, 1, 7, 8, 1 << 20, 9 };
	AUTO_FREE void *zeros = xcalloc(1 << 20, 1);
	AUTO_INTERNER interner = {};
	uint32_t id;

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		assert_false(interner_find(&interner, zeros, sizes[i], &id));
		assert_int_equal(interner_add(&interner, zeros, sizes[i]), i);
		assert_int_equal(interner_key_size(&interner, i), sizes[i]);
		assert_int_equal((uintptr_t)interner_key(&interner, i) % 8, 0);
	}
}

TEST(rank_counts_the_items_at_or_below_a_key)
{
	VECTOR(uint64_t) numbers = {};

	assert_int_equal(vector_rank(&numbers, 5), 0);
	for (uint64_t i = 100; i; i--)
		vector_push(&numbers, i << 40);
	vector_sort(&numbers, compare_leading_u64);
	for (uint64_t i = 1; i <= 100; i++) {
		assert_int_equal(vector_rank(&numbers, (i << 40) - 1), i - 1);
		assert_int_equal(vector_rank(&numbers, i << 40), i);
	}
	vector_deinit(&numbers);
}

TEST(a_vector_can_take_its_own_item_while_it_moves)
{
	VECTOR(int) numbers = {};

	vector_push(&numbers, 7);
	for (int i = 0; i < 100; i++)
		vector_push(&numbers, numbers.items[0]);
	assert_int_equal(*vector_last(&numbers), 7);
	vector_deinit(&numbers);
}

TEST(only_printable_utf8_survives)
{
	const char *const cases[][2] = {
		{ "caf\xc3\xa9 \xf0\x9f\x94\xa5", "caf\xc3\xa9 \xf0\x9f\x94\xa5" },
		{ "\x1b[2J\n\x7f", "_[2J__" },
		{ "\xc2\x9b|\xe2\x80\xa8", "_|_" },	/* CSI, and the line separator */
		{ "\xe2\x80\xae|\xe2\x80\xac", "_|_" }, /* a direction override, and its end */
		{ "\xc0\xaf|\xed\xa0\x80", "__|___" },	/* overlong, and a surrogate */
		{ "cut \xe2\x82", "cut __" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_FREE char *text = xstrdup(cases[i][0]);

		text_make_printable(text);
		assert_string_equal(text, cases[i][1]);
	}
}

TEST(an_integer_is_digits_that_fit)
{
	const char *const refused[] = { "",   "-1", "+1",  " 1",
					"1 ", "a",  "0x1", "18446744073709551616" };
	uint64_t value;

	assert_true(text_to_u64("18446744073709551615", 10, &value) && value == UINT64_MAX);
	assert_true(text_to_u64("0xfF", 16, &value) && value == 255);
	assert_false(text_to_u64("0x", 16, &value));
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_false(text_to_u64(refused[i], 10, &value));
}

TEST(a_decimal_is_finite_and_not_negative)
{
	const char *const refused[] = { "", ".", "-1", "nan", "inf", "1e999", "0x1p3", "1s" };
	double value;

	assert_true(text_to_double(".5", &value) && value == 0.5);
	for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
		assert_false(text_to_double(refused[i], &value));
}

TEST(an_error_gains_context_and_keeps_its_remedy)
{
	AUTO(error) error =
		error_wrap(error_advise(error_usage("bad %d", 1), "try %d", 2), "%s", "rate");

	assert_string_equal(error->cause, "rate: bad 1");
	assert_string_equal(error->remedy, "try 2");
	assert_true(error->usage);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_cursor_reads_little_endian_and_fails_for_good),
		cmocka_unit_test(a_cursor_cannot_be_moved_or_split_past_its_end),
		cmocka_unit_test(leb128_has_a_sign_and_at_most_ten_bytes),
		cmocka_unit_test(a_string_must_end_inside_the_cursor),
		cmocka_unit_test(an_interner_keeps_ids_and_keys_in_place_as_it_grows),
		cmocka_unit_test(keys_of_any_size_are_distinct_and_aligned),
		cmocka_unit_test(rank_counts_the_items_at_or_below_a_key),
		cmocka_unit_test(a_vector_can_take_its_own_item_while_it_moves),
		cmocka_unit_test(only_printable_utf8_survives),
		cmocka_unit_test(an_integer_is_digits_that_fit),
		cmocka_unit_test(a_decimal_is_finite_and_not_negative),
		cmocka_unit_test(an_error_gains_context_and_keeps_its_remedy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
