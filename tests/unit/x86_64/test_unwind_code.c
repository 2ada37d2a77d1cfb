/* The rules that are read off x86-64 instructions, where there is no CFI. */
#include <dwarf.h>

#include "cmocka_all.h"
#include "made_elf.h"

#define NO_INSTRUCTIONS LISTED(DW_CFA_nop)

/*
 * `expected` has a character for each byte: a digit for that many pushes since the call, and else
 * f(rame pointer), g(uess), b(lind), s(ignal) or e(ntry).
 */
static void assert_rules(const struct made_elf *elf, uint64_t start, const char *expected)
{
	AUTO(unwind_table) table = made_elf_table(elf);
	AUTO_FREE char *found = xstrdup(expected);

	for (size_t i = 0; found[i]; i++) {
		struct unwind_rule rule = unwind_table_find(table, MADE_OFFSET + start + i);

		found[i] = rule.kind == UNWIND_PLAIN ? '0' + rule.cfa_offset / 8 - 1 :
						       "gb??se?"[rule.kind];
		if (rule.kind == UNWIND_PLAIN && rule.cfa_register == UNWIND_FRAME_POINTER)
			found[i] = 'f';
	}
	assert_string_equal(found, expected);
}

TEST(lazy_stubs_are_described_without_cfi)
{
	AUTO_MADE_ELF elf = { .code_size = 32, .plt_size = 32 };

	made_elf_put_code(&elf, 0, LITERAL("\xff\x35....\xff\x25....\x0f\x1f\x40\0"));
	made_elf_put_code(&elf, 16, LITERAL("\xff\x25....\x68....\xe9...."));
	assert_rules(&elf, 0, "111111222222");
	assert_rules(&elf, 16, "0000000000011111");
}

TEST(cfi_holds_around_the_stub_instructions_that_we_know)
{
	AUTO_MADE_ELF elf = { .code_size = 48, .plt_size = 48 };

	made_elf_put_code(&elf, 16, LITERAL("\xff\x25...."));
	made_elf_add_function(&elf, 0, 48, LISTED(DW_CFA_def_cfa_offset, 48));
	assert_rules(&elf, 12, "55550000005555");
}

TEST(a_frame_is_followed_through_its_prologue_and_epilogue)
{
	AUTO_MADE_ELF elf = { .code_size = 64 };

	made_elf_put_code(&elf, 0, LITERAL("\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x90\x90\x5d\xc3"));
	made_elf_add_symbol(&elf, 0);
	assert_rules(&elf, 0, "00000111fff0");
}

TEST(paths_that_disagree_give_no_rule)
{
	AUTO_MADE_ELF elf = { .code_size = 64 };

	/* jz over a push; then xor and ud2. */
	made_elf_put_code(&elf, 0, LITERAL("\x74\x01\x50\x31\xc0\x0f\x0b"));
	made_elf_add_symbol(&elf, 0);
	assert_rules(&elf, 0, "000bbbb");
}

TEST(a_stack_pointer_from_nowhere_gives_no_rule)
{
	AUTO_MADE_ELF elf = { .code_size = 64 };

	made_elf_put_code(&elf, 0, LITERAL("\x48\x8b\x27\x5b\xc3")); /* mov (%rdi),%rsp; pop; ret */
	made_elf_add_symbol(&elf, 0);
	assert_rules(&elf, 0, "000bb");
}

TEST(init_is_described_to_its_return)
{
	AUTO_MADE_ELF elf = { .code_size = 23 };

	made_elf_put_code(&elf, 0,
			  LITERAL("\x48\x83\xec\x08\x48\x8b\x05...."
				  "\x48\x85\xc0\x74\x02\xff\xd0\x48\x83\xc4\x08\xc3"));
	made_elf_add_symbol(&elf, 0);
	assert_rules(&elf, 0, "00001111111111111111110");
}

TEST(a_signal_trampoline_is_known_from_the_byte_before)
{
	AUTO_MADE_ELF elf = { .code_size = 64 };

	made_elf_put_code(&elf, 20, LITERAL("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"));
	assert_rules(&elf, 17, "bbssssssssss");
	made_elf_add_symbol(&elf, 20);
	assert_rules(&elf, 17, "bbssssssssss");
}

TEST(a_program_starts_at_its_entry_point_whatever_cfi_says)
{
	AUTO_MADE_ELF elf = { .code_size = 64, .entry = MADE_ADDRESS + 16 };

	made_elf_put_code(&elf, 16, LITERAL("\x31\xed\x5e\x50\xff\xd0"));
	assert_rules(&elf, 15, "beeeeee");
	made_elf_add_function(
		&elf, 16, 32,
		LISTED(DW_CFA_advance_loc | 4, DW_CFA_undefined, UNWIND_RETURN_ADDRESS));
	assert_rules(&elf, 15, "beeeeee");
}

TEST(the_entry_point_of_a_library_counts_only_if_its_code_looks_it)
{
	AUTO_MADE_ELF elf = { .code_size = 64, .entry = MADE_ADDRESS, .library = true };

	made_elf_put_code(&elf, 0, LITERAL("\x48\x89\xf8\xc3"));
	assert_rules(&elf, 0, "0000");
	made_elf_put_code(&elf, 0, LITERAL("\x48\x89\xe7"));
	assert_rules(&elf, 0, "eeee");
}

TEST(clone_keeps_its_rule_across_the_system_call)
{
	AUTO_MADE_ELF elf = { .code_size = 32 };

	made_elf_add_function(&elf, 0, 4, LISTED(DW_CFA_def_cfa_offset, 16));
	made_elf_put_code(&elf, 4, LITERAL("\x0f\x05"));
	made_elf_add_function(&elf, 14, 8, LISTED(DW_CFA_undefined, UNWIND_RETURN_ADDRESS));
	assert_rules(&elf, 0, "11111111111111ee");
}

TEST(a_function_is_found_after_any_amount_of_code_without_cfi)
{
	AUTO_MADE_ELF elf = { .code_size = 1 << 20 };

	made_elf_put_code(&elf, 900000, LITERAL("\x53\x31\xdb\x5b\xc3"));
	assert_rules(&elf, 900000, "01110");
}

TEST(a_table_of_random_bytes_is_passed_over_and_the_code_around_it_is_not)
{
	AUTO_MADE_ELF elf = { .code_size = 20000 };
	uint8_t table[16000];
	unsigned int seed = 1;

	for (size_t i = 0; i < sizeof(table); i++)
		table[i] = rand_r(&seed) >> 8;
	made_elf_put_code(&elf, 0, LITERAL("\x53\x31\xdb\x5b\xc3"));
	made_elf_put_code(&elf, 5, cursor_over(table, sizeof(table)));
	made_elf_put_code(&elf, 16005, LITERAL("\x53\x31\xdb\x5b\xc3"));
	made_elf_add_symbol(&elf, 0);
	made_elf_add_symbol(&elf, 16005);
	assert_rules(&elf, 0, "01110");
	assert_rules(&elf, 8000, "gggggggg");
	assert_rules(&elf, 16005, "01110");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lazy_stubs_are_described_without_cfi),
		cmocka_unit_test(cfi_holds_around_the_stub_instructions_that_we_know),
		cmocka_unit_test(a_frame_is_followed_through_its_prologue_and_epilogue),
		cmocka_unit_test(paths_that_disagree_give_no_rule),
		cmocka_unit_test(a_stack_pointer_from_nowhere_gives_no_rule),
		cmocka_unit_test(init_is_described_to_its_return),
		cmocka_unit_test(a_signal_trampoline_is_known_from_the_byte_before),
		cmocka_unit_test(a_program_starts_at_its_entry_point_whatever_cfi_says),
		cmocka_unit_test(the_entry_point_of_a_library_counts_only_if_its_code_looks_it),
		cmocka_unit_test(clone_keeps_its_rule_across_the_system_call),
		cmocka_unit_test(a_function_is_found_after_any_amount_of_code_without_cfi),
		cmocka_unit_test(
			a_table_of_random_bytes_is_passed_over_and_the_code_around_it_is_not),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
