#include <dwarf.h>

#include "binary/elf/dwarf_expression.h"
#include "cmocka_all.h"

/* Register n holds n * 100, up to 16. The word at 800 is the only one in memory. */
static bool read_register(void *unused, uint64_t number, uint64_t *value)
{
	(void)unused;
	*value = number * 100;
	return number <= 16;
}

static bool read_memory(void *unused, uint64_t address, uint64_t *value)
{
	(void)unused;
	*value = 0x1122334455667788;
	return address == 800;
}

static bool evaluate(struct cursor code, const uint64_t *initial, uint64_t *result)
{
	const struct dwarf_frame_access frame = { NULL, read_register, read_memory };

	return dwarf_expression_evaluate((struct cfi_expression){ code.next, code.left }, initial,
					 &frame, result);
}

static uint64_t value_of(struct cursor code)
{
	uint64_t result = 0;

	assert_true(evaluate(code, NULL, &result));
	return result;
}

#define assert_gives(expected, ...) assert_int_equal(value_of(LISTED(__VA_ARGS__)), expected)
#define assert_fails(...) assert_false(evaluate(LISTED(__VA_ARGS__), NULL, &(uint64_t){ 0 }))
#define NUMBER(n) DW_OP_const1s, (uint8_t)(n)

TEST(constants_are_extended_as_their_sign_says)
{
	assert_gives(31, DW_OP_lit31);
	assert_gives(0xfe, DW_OP_const1u, 0xfe);
	assert_gives(-2, DW_OP_const1s, 0xfe);
	assert_gives(0xfffe, DW_OP_const2u, 0xfe, 0xff);
	assert_gives(-2, DW_OP_const4s, 0xfe, 0xff, 0xff, 0xff);
	assert_gives(0x8000000000000001, DW_OP_const8u, 1, 0, 0, 0, 0, 0, 0, 0x80);
	assert_gives(0x7e, DW_OP_constu, 0x7e);
	assert_gives(-2, DW_OP_consts, 0x7e);
}

TEST(binary_operators_take_the_top_as_their_right_side)
{
	const struct {
		int8_t left;
		uint8_t operator;
		int8_t right;
		int64_t result;
	} cases[] = {
		{ 12, DW_OP_and, 10, 8 },   { 12, DW_OP_or, 10, 14 },	 { 12, DW_OP_xor, 10, 6 },
		{ 3, DW_OP_plus, -5, -2 },  { 3, DW_OP_minus, 5, -2 },	 { 3, DW_OP_mul, -5, -15 },
		{ -7, DW_OP_div, 2, -3 },   { 7, DW_OP_mod, 4, 3 },	 { 3, DW_OP_shl, 2, 12 },
		{ 3, DW_OP_shl, 64, 0 },    { -1, DW_OP_shr, 60, 15 },	 { -1, DW_OP_shr, 64, 0 },
		{ -16, DW_OP_shra, 2, -4 }, { -16, DW_OP_shra, 99, -1 }, { 1, DW_OP_eq, 1, 1 },
		{ 1, DW_OP_ne, 1, 0 },	    { -1, DW_OP_lt, 1, 1 },	 { 1, DW_OP_lt, 1, 0 },
		{ 1, DW_OP_le, 1, 1 },	    { -1, DW_OP_gt, 1, 0 },	 { 1, DW_OP_ge, 1, 1 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_gives(cases[i].result, NUMBER(cases[i].left), NUMBER(cases[i].right),
			     cases[i].operator);
}

TEST(unary_operators_replace_the_top)
{
	assert_gives(5, NUMBER(-5), DW_OP_abs);
	assert_gives(-5, NUMBER(5), DW_OP_neg);
	assert_gives(-6, NUMBER(5), DW_OP_not);
	assert_gives(133, NUMBER(5), DW_OP_plus_uconst, 0x80, 1);
}

TEST(division_never_traps)
{
	assert_gives(INT64_MIN, NUMBER(1), NUMBER(63), DW_OP_shl, NUMBER(-1), DW_OP_div);
	assert_fails(NUMBER(1), NUMBER(0), DW_OP_div);
	assert_fails(NUMBER(1), NUMBER(0), DW_OP_mod);
}

#define ONE_TWO_THREE DW_OP_lit1, DW_OP_lit2, DW_OP_lit3

TEST(the_stack_can_be_rearranged)
{
	assert_gives(6, ONE_TWO_THREE, DW_OP_dup, DW_OP_plus);
	assert_gives(2, ONE_TWO_THREE, DW_OP_over);
	assert_gives(1, ONE_TWO_THREE, DW_OP_pick, 2);
	assert_gives(1, ONE_TWO_THREE, DW_OP_swap, DW_OP_minus);
	assert_gives(2, ONE_TWO_THREE, DW_OP_rot);
	assert_gives(1, ONE_TWO_THREE, DW_OP_rot, DW_OP_drop);
	assert_gives(3, ONE_TWO_THREE, DW_OP_rot, DW_OP_drop, DW_OP_drop);
}

TEST(registers_and_memory_come_from_the_frame)
{
	assert_gives(692, DW_OP_breg7, 0x78);
	assert_gives(1601, DW_OP_bregx, 16, 1);
	assert_gives(0x1122334455667788, DW_OP_breg8, 0, DW_OP_deref);
	assert_gives(0x7788, DW_OP_breg8, 0, DW_OP_deref_size, 2);
	assert_fails(DW_OP_breg17, 0);
	assert_fails(DW_OP_breg7, 0, DW_OP_deref);
}

TEST(the_initial_value_starts_on_the_stack)
{
	uint64_t result = 0;

	assert_true(evaluate(LISTED(DW_OP_lit8, DW_OP_minus), &(uint64_t){ 50 }, &result));
	assert_int_equal(result, 42);
}

TEST(branches_go_both_ways)
{
	assert_gives(1, DW_OP_lit1, DW_OP_skip, 1, 0, DW_OP_lit2);
	/* Doubles 1 five times. */
	assert_gives(32, DW_OP_lit1, DW_OP_lit5, DW_OP_swap, DW_OP_lit2, DW_OP_mul, DW_OP_swap,
		     DW_OP_lit1, DW_OP_minus, DW_OP_dup, DW_OP_bra, 0xf6, 0xff, DW_OP_drop);
}

TEST(invalid_or_endless_expressions_fail)
{
	assert_fails(DW_OP_nop);
	assert_fails(DW_OP_lit1, DW_OP_plus);
	assert_fails(DW_OP_lit1, DW_OP_lit1, DW_OP_rot);
	assert_fails(DW_OP_lit1, DW_OP_pick, 1);
	assert_fails(DW_OP_const4u, 1, 2);
	assert_fails(DW_OP_lit1, DW_OP_lit1, DW_OP_xderef);
	assert_fails(DW_OP_lit1, DW_OP_skip, 1, 0);
	assert_fails(DW_OP_lit1, DW_OP_skip, 0xf0, 0xff);
	assert_fails(DW_OP_lit1, DW_OP_skip, 0xfd, 0xff);
	assert_fails(DW_OP_lit1, DW_OP_skip, 0xfc, 0xff);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(constants_are_extended_as_their_sign_says),
		cmocka_unit_test(binary_operators_take_the_top_as_their_right_side),
		cmocka_unit_test(unary_operators_replace_the_top),
		cmocka_unit_test(division_never_traps),
		cmocka_unit_test(the_stack_can_be_rearranged),
		cmocka_unit_test(registers_and_memory_come_from_the_frame),
		cmocka_unit_test(the_initial_value_starts_on_the_stack),
		cmocka_unit_test(branches_go_both_ways),
		cmocka_unit_test(invalid_or_endless_expressions_fail),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
