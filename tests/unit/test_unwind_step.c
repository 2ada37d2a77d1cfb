/* The step and the end of a walk. It is built with arm64's registers on any machine. */
#include <stdbool.h>

#include "cmocka_all.h"
#include "shared/unwind_state.h"

#define STACK 0x10000
#define CODE 0x400000

struct unwind_memory {
	__u64 words[8];
};

static bool unwind_read(struct unwind_memory *memory, __u64 address, bool ahead, __u64 *value)
{
	(void)ahead;
	if (address - STACK >= sizeof(memory->words))
		return false;
	*value = memory->words[(address - STACK) / 8];
	return true;
}

#include "shared/unwind_step.h"

_Static_assert(UNWIND_HAS_LINK_REGISTER, "the Makefile picks arm64's header");

/* As after `stp x29, x30, [sp, -32]!`. */
static const struct unwind_rule with_record = { .kind = UNWIND_PLAIN,
						.is_derived = true,
						.cfa_register = UNWIND_STACK_POINTER,
						.cfa_offset = 32,
						.return_offset = -24,
						.saved = { -32 },
						.saved_mask = 1 };

static struct unwind_state second_frame(void)
{
	return (struct unwind_state){
		.pc = CODE, .known = ~0U, .depth = 2, .registers[UNWIND_STACK_POINTER] = STACK
	};
}

/* How a walk ends whose last step finds a null return address, by either kind of step. */
static enum unwind_status ending(struct unwind_state state, struct unwind_rule rule,
				 struct unwind_memory memory)
{
	struct unwind_state light = state;

	assert_int_equal(unwind_step(&state, &rule, &memory), STACK_CONTINUES);
	assert_true(unwind_step_lightly(&light, &rule, &memory));
	assert_int_equal(state.pc, 0);

	enum unwind_status status = unwind_conclude(&state, &memory, STACK_NOT_CODE, false);

	assert_int_equal(unwind_conclude(&light, &memory, STACK_NOT_CODE, false), status);
	return status;
}

TEST(only_a_frame_record_of_zeroes_ends_a_stack_of_derived_rules)
{
	const struct unwind_memory zeroes = {};
	struct unwind_rule without_frame_pointer = with_record, apart = with_record;

	without_frame_pointer.saved_mask = 0;
	apart.return_offset = -8;
	assert_int_equal(ending(second_frame(), with_record, zeroes), STACK_WHOLE);
	assert_int_equal(ending(second_frame(), with_record, (struct unwind_memory){ { STACK } }),
			 STACK_NO_CALL);
	assert_int_equal(ending(second_frame(), without_frame_pointer, zeroes), STACK_NO_CALL);
	assert_int_equal(ending(second_frame(), apart, zeroes), STACK_NO_CALL);
}

TEST(a_frame_record_of_zeroes_does_not_bear_a_guess_out)
{
	struct unwind_state state = second_frame();

	state.certain_depth = 1;
	assert_int_equal(ending(state, with_record, (struct unwind_memory){}),
			 STACK_NO_UNWIND_INFO);
}

/* The step of a caller whose CFA is in that register, after a callee that has lost one. */
static enum unwind_status step_after_loss(int lost_slot, __u8 cfa_register)
{
	struct unwind_memory memory = { { CODE, CODE, CODE, CODE } };
	struct unwind_rule callee = with_record, caller = with_record;
	struct unwind_state state = second_frame();

	callee.saved_mask = 0;
	callee.lost_mask = 1U << lost_slot;
	caller.cfa_register = cfa_register;
	state.registers[cfa_register] = STACK;
	/* A light step keeps the frame pointer, and no other. */
	assert_int_equal(unwind_rule_is_light(&callee), lost_slot != 0);
	assert_int_equal(unwind_step(&state, &callee, &memory), STACK_CONTINUES);
	return unwind_step(&state, &caller, &memory);
}

TEST(a_lost_register_stops_only_the_callers_that_need_it)
{
	assert_int_equal(step_after_loss(0, UNWIND_FRAME_POINTER), STACK_REGISTER_UNKNOWN);
	assert_int_equal(step_after_loss(0, 19), STACK_CONTINUES);
	assert_int_equal(step_after_loss(1, 19), STACK_REGISTER_UNKNOWN);
	assert_int_equal(step_after_loss(1, UNWIND_FRAME_POINTER), STACK_CONTINUES);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_a_frame_record_of_zeroes_ends_a_stack_of_derived_rules),
		cmocka_unit_test(a_frame_record_of_zeroes_does_not_bear_a_guess_out),
		cmocka_unit_test(a_lost_register_stops_only_the_callers_that_need_it),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
