/* Each state that an NMI can find on the way into the kernel, as arch/x86/entry has them. */
#include "cmocka_all.h"
#include "walker/x86_64/entry_code.h"

#define STACK_TOP 0xffffc90000404000
#define SAVED_AT (STACK_TOP - sizeof(struct pt_regs))

static const struct pt_regs saved = { .rsp = 0x7ffc1000, .rbp = 0x7ffc1040, .rcx = 0x401234 };

static bool has_saved(__u64 stack)
{
	struct pt_regs interrupted = saved;

	interrupted.rsp = stack;
	return entry_code_has_saved(&interrupted, &saved, SAVED_AT);
}

TEST(a_system_call_has_not_saved_the_registers_until_it_has_pushed_the_last)
{
	assert_false(has_saved(0x7ffc0f00));
	assert_false(has_saved(0x8000000104a3e801)); /* the value for CR3 */
	for (__u64 stack = STACK_TOP; stack > SAVED_AT; stack -= 8)
		assert_false(has_saved(stack));
	assert_true(has_saved(SAVED_AT));
	assert_true(has_saved(SAVED_AT - 0x400));
}

TEST(an_interrupt_has_not_saved_them_while_it_is_on_the_entry_stack)
{
	assert_false(has_saved(0xfffffe0000002f58));
	assert_false(has_saved(0xfffffe7a31c45f58)); /* where the area is randomised */
}

TEST(on_a_stack_for_nested_interrupts_they_are_saved)
{
	assert_true(has_saved(0xffffc90000003f00));
	assert_true(has_saved(STACK_TOP + 0x8000));
	assert_true(has_saved(0xffa0000000003f00)); /* with five levels of page tables */
}

TEST(an_interrupt_in_user_code_is_told_from_another_call_at_the_same_depth)
{
	struct pt_regs other_call = saved;

	other_call.rcx = 0x405678;
	assert_true(entry_code_has_saved(&saved, &saved, SAVED_AT));
	assert_false(entry_code_has_saved(&other_call, &saved, SAVED_AT));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(
			a_system_call_has_not_saved_the_registers_until_it_has_pushed_the_last),
		cmocka_unit_test(an_interrupt_has_not_saved_them_while_it_is_on_the_entry_stack),
		cmocka_unit_test(on_a_stack_for_nested_interrupts_they_are_saved),
		cmocka_unit_test(
			an_interrupt_in_user_code_is_told_from_another_call_at_the_same_depth),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
