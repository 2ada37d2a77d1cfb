/* The rules that are read off x86-64 instructions, where there is no CFI. */
#include <dwarf.h>

#include "cmocka_all.h"
#include "made_elf.h"

#define NO_INSTRUCTIONS LISTED(DW_CFA_nop)

/*
 * `expected` has a character for each byte: a digit for that many pushes since the call, and else
 * g(uess), b(lind), s(ignal) or e(ntry).
 */
static void assert_rules(const struct made_elf *elf, uint64_t start, const char *expected)
{
	AUTO(unwind_table) table = made_elf_table(elf);
	AUTO_FREE char *found = xstrdup(expected);

	for (size_t i = 0; found[i]; i++) {
		struct unwind_rule rule = unwind_table_find(table, MADE_OFFSET + start + i);

		found[i] = rule.kind == UNWIND_PLAIN ? '0' + rule.cfa_offset / 8 - 1 :
						       "gb??se?"[rule.kind];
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

TEST(the_frame_pointer_is_followed_only_while_it_is_set)
{
	AUTO_MADE_ELF elf = { .code_size = 64 };

	made_elf_put_code(&elf, 0, LITERAL("\xf3\x0f\x1e\xfa\x55\x48\x89\xe5\x90\x90\x5d\xc3"));
	made_elf_put_code(&elf, 32, LITERAL("\x55\x31\xed"));
	made_elf_add_symbol(&elf, 0);
	made_elf_add_symbol(&elf, 32);
	assert_rules(&elf, 0, "000001bbggg0g");
	assert_rules(&elf, 31, "g01bbbbbbb");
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

TEST(the_clone_table_functions_are_leaves)
{
	AUTO_MADE_ELF elf = { .code_size = 160 };

	made_elf_put_code(&elf, 16, LITERAL("\x48\x8d\x3d....\x48\x8d\x05....\x48\x39\xf8"));
	made_elf_put_code(&elf, 47, LITERAL("\xff\xe0.......\xc3"));
	made_elf_put_code(&elf, 112, LITERAL("\xff\xe0......\xc3"));
	made_elf_add_function(&elf, 0, 2, NO_INSTRUCTIONS);
	assert_rules(&elf, 16, "0000");
	assert_rules(&elf, 119, "00bb");
}

TEST(a_signal_trampoline_is_known_from_the_byte_before)
{
	AUTO_MADE_ELF elf = { .code_size = 64 };

	made_elf_put_code(&elf, 20, LITERAL("\x48\xc7\xc0\x0f\0\0\0\x0f\x05"));
	assert_rules(&elf, 17, "bbssssssssssg");
	made_elf_add_symbol(&elf, 20);
	assert_rules(&elf, 17, "bbssssssssss");
}

TEST(a_program_starts_at_its_entry_point_whatever_cfi_says)
{
	AUTO_MADE_ELF elf = { .code_size = 64, .entry = MADE_ADDRESS + 16 };

	assert_rules(&elf, 15, "beeee");
	made_elf_add_function(
		&elf, 16, 32,
		LISTED(DW_CFA_advance_loc | 4, DW_CFA_undefined, UNWIND_RETURN_ADDRESS));
	assert_rules(&elf, 15, "beeeeee");
}

TEST(the_entry_point_of_a_library_counts_only_if_its_code_looks_it)
{
	AUTO_MADE_ELF elf = { .code_size = 64, .entry = MADE_ADDRESS, .library = true };

	assert_rules(&elf, 0, "0bbb");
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

TEST(a_large_stretch_without_cfi_is_left_to_the_frame_pointer)
{
	assert_rules(&(struct made_elf){ .code_size = 1 << 20 }, 0, "gggg");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(lazy_stubs_are_described_without_cfi),
		cmocka_unit_test(cfi_holds_around_the_stub_instructions_that_we_know),
		cmocka_unit_test(the_frame_pointer_is_followed_only_while_it_is_set),
		cmocka_unit_test(init_is_described_to_its_return),
		cmocka_unit_test(the_clone_table_functions_are_leaves),
		cmocka_unit_test(a_signal_trampoline_is_known_from_the_byte_before),
		cmocka_unit_test(a_program_starts_at_its_entry_point_whatever_cfi_says),
		cmocka_unit_test(the_entry_point_of_a_library_counts_only_if_its_code_looks_it),
		cmocka_unit_test(clone_keeps_its_rule_across_the_system_call),
		cmocka_unit_test(a_large_stretch_without_cfi_is_left_to_the_frame_pointer),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
