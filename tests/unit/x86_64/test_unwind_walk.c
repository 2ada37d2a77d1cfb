/* Walks over stacks that are made by hand. */
#include <dwarf.h>
#include <ucontext.h>

#include "binary/unwind/unwind_walk.h"
#include "cmocka_all.h"
#include "made_elf.h"

#define RBX 3
#define RBP UNWIND_FRAME_POINTER
#define RSP UNWIND_STACK_POINTER
#define R11 11
#define RIP UNWIND_RETURN_ADDRESS

#define PAGE_WORDS (STACK_PAGE_SIZE / 8)
#define PAGES 2
/* The address of a word of the stack. */
#define WORD(index) (0x7ffc0000 + 8 * (index))

/* The code: functions of 0x100 bytes, each with one rule. */
enum {
	ENTRY = 0x1100,
	LEAF = 0x1200,
	FRAMED = 0x1300, /* CFI says that it keeps a frame pointer */
	TESTED = 0x1400, /* runs the test's CFI program */
	TRAMPOLINE = 0x1500,
	UNDESCRIBED = 0x1600,
	GENERATED = 0x1700,
	BLIND = 0x1800,
	CODE_END = 0x1900,
};

struct scene {
	struct unwind_walk walk;
	uint64_t words[PAGES * PAGE_WORDS];
	struct unwind_table *table;
};

static bool find_code(void *context, uint64_t address, struct unwind_code *code)
{
	static const struct unwind_rule fallbacks[CODE_END >> 8] = {
		[TRAMPOLINE >> 8] = { .kind = UNWIND_SIGNAL },
		[GENERATED >> 8] = { .kind = UNWIND_GUESS, .flags = UNWIND_EXPECTED_GUESS },
		[BLIND >> 8] = { .kind = UNWIND_BLIND },
	};
	const struct scene *scene = context;

	if (address < ENTRY || address >= CODE_END)
		return false;
	*code = (struct unwind_code){ .location = address,
				      .file_offset = MADE_OFFSET + address,
				      .table = address < TRAMPOLINE ? scene->table : NULL,
				      .fallback = fallbacks[address >> 8] };
	return true;
}

static void set_register(struct scene *scene, int number, uint64_t value)
{
	scene->walk.state.registers[number] = value;
	scene->walk.state.known |= 1U << number;
}

static struct scene *scene_with_cfi(uint64_t pc, struct cursor program)
{
	struct scene *scene = xcalloc(1, sizeof(*scene));
	AUTO_MADE_ELF elf = { .code_size = TRAMPOLINE };

	made_elf_add_function(&elf, ENTRY, 0x100, LISTED(DW_CFA_undefined, RIP));
	made_elf_add_function(&elf, LEAF, 0x100, LISTED(DW_CFA_nop));
	made_elf_add_function(&elf, FRAMED, 0x100,
			      LISTED(DW_CFA_def_cfa, RBP, 16, DW_CFA_offset | RBP, 2));
	made_elf_add_function(&elf, TESTED, 0x100, program);
	scene->table = made_elf_table(&elf);
	scene->walk = (struct unwind_walk){
		.state = { .pc = pc, .pc_is_exact = true },
		.stack = { WORD(0), (const uint8_t *)scene->words, PAGES, (1 << PAGES) - 1 },
		.max_depth = UNWIND_MAX_DEPTH,
		.find_code = find_code,
		.context = scene,
	};
	set_register(scene, RSP, WORD(0));
	return scene;
}

static struct scene *scene_at(uint64_t pc)
{
	return scene_with_cfi(pc, LISTED(DW_CFA_nop));
}

static void scene_destroy(struct scene *scene)
{
	unwind_table_destroy(scene->table);
	free(scene);
}
DEFINE_AUTO(scene)

/* Puts a frame record at word `index`. It returns just past the first byte of `caller`. */
static void put_frame(struct scene *scene, int index, uint64_t frame_pointer, uint64_t caller)
{
	scene->words[index] = frame_pointer;
	scene->words[index + 1] = caller + 1;
}

#define assert_walk(scene, status, ...)                                                \
	do {                                                                           \
		const __u64 expected[] = { __VA_ARGS__ };                              \
		assert_int_equal(unwind_walk_finish(&(scene)->walk), status);          \
		assert_int_equal((scene)->walk.state.depth, ARRAY_SIZE(expected));     \
		assert_memory_equal((scene)->walk.frames, expected, sizeof(expected)); \
	} while (0)

TEST(a_leaf_without_a_frame_keeps_its_caller)
{
	AUTO(scene) scene = scene_at(LEAF);

	scene->words[0] = FRAMED + 1;
	set_register(scene, RBP, WORD(4));
	put_frame(scene, 4, WORD(10), FRAMED);
	put_frame(scene, 10, 0, ENTRY);
	assert_walk(scene, STACK_WHOLE, LEAF, FRAMED, FRAMED, ENTRY);
}

TEST(a_call_at_the_end_of_a_function_belongs_to_it)
{
	AUTO(scene) scene = scene_at(LEAF);

	scene->words[0] = LEAF;
	assert_walk(scene, STACK_WHOLE, LEAF, LEAF - 1);
}

TEST(a_signal_frame_gives_the_exact_pc_and_every_register)
{
	AUTO(scene) scene = scene_with_cfi(LEAF, LISTED(DW_CFA_def_cfa_register, R11));
	ucontext_t context = { .uc_mcontext.gregs = { [REG_RIP] = TESTED,
						      [REG_RSP] = WORD(200),
						      [REG_R11] = WORD(300) } };

	scene->words[0] = TRAMPOLINE + 1;
	memcpy(&scene->words[1], &context, sizeof(context));
	scene->words[300] = ENTRY + 1;
	assert_walk(scene, STACK_WHOLE, LEAF, TRAMPOLINE + 1, TESTED, ENTRY);
}

TEST(a_rule_that_needs_an_unknown_register_ends_the_stack)
{
	AUTO(scene) scene = scene_with_cfi(LEAF, LISTED(DW_CFA_def_cfa_register, R11));

	scene->walk.state.registers[R11] = WORD(1);
	scene->words[0] = TESTED + 1;
	scene->words[1] = ENTRY + 1;
	assert_walk(scene, STACK_REGISTER_UNKNOWN, LEAF, TESTED);
}

TEST(an_indirect_cfa_is_read_from_the_stack)
{
	AUTO(scene) scene =
		scene_with_cfi(TESTED, LISTED(DW_CFA_def_cfa_expression, 10, DW_OP_breg0 + RSP, 8,
					      DW_OP_breg0 + R11, 0, DW_OP_lit8, DW_OP_mul,
					      DW_OP_plus, DW_OP_deref, DW_OP_plus_uconst, 8));

	assert_int_equal(unwind_table_find(scene->table, MADE_OFFSET + TESTED).kind,
			 UNWIND_INDIRECT);
	set_register(scene, R11, 5);
	scene->words[6] = WORD(20);
	scene->words[20] = ENTRY + 1;
	assert_walk(scene, STACK_WHOLE, TESTED, ENTRY);
}

TEST(the_return_address_may_be_in_a_register)
{
	AUTO(scene) scene = scene_with_cfi(TESTED, LISTED(DW_CFA_register, RIP, R11));

	set_register(scene, R11, ENTRY + 1);
	assert_walk(scene, STACK_WHOLE, TESTED, ENTRY);
}

TEST(the_interpreter_restores_registers_for_the_callers)
{
	AUTO(scene) scene = scene_with_cfi(
		TESTED, LISTED(DW_CFA_def_cfa_expression, 4, DW_OP_breg0 + RSP, 0, DW_OP_lit16,
			       DW_OP_plus, DW_CFA_val_expression, RBP, 3, DW_OP_breg0 + RBX, 0,
			       DW_OP_neg, DW_CFA_expression, RIP, 2, DW_OP_lit16, DW_OP_minus));

	set_register(scene, RBX, -WORD(8));
	scene->words[0] = FRAMED + 1;
	put_frame(scene, 8, 0, ENTRY);
	assert_walk(scene, STACK_WHOLE, TESTED, FRAMED, ENTRY);
}

TEST(a_guess_that_reaches_the_entry_point_stands)
{
	AUTO(scene) scene = scene_at(UNDESCRIBED);

	set_register(scene, RBP, WORD(4));
	put_frame(scene, 4, WORD(10), FRAMED);
	put_frame(scene, 10, 0, ENTRY);
	assert_walk(scene, STACK_WHOLE, UNDESCRIBED, FRAMED, ENTRY);
}

TEST(a_guess_that_leads_nowhere_adds_no_caller)
{
	AUTO(scene) scene = scene_at(LEAF);

	scene->words[0] = UNDESCRIBED + 1;
	set_register(scene, RBP, WORD(4));
	put_frame(scene, 4, 0, LEAF);
	assert_walk(scene, STACK_NO_UNWIND_INFO, LEAF, UNDESCRIBED);
}

TEST(an_implausible_frame_pointer_is_not_followed)
{
	const uint64_t pointers[] = { 0, WORD(2), WORD(6) + 4 };

	for (size_t i = 0; i < ARRAY_SIZE(pointers); i++) {
		AUTO(scene) scene = scene_at(UNDESCRIBED);

		set_register(scene, RSP, WORD(4));
		set_register(scene, RBP, pointers[i]);
		put_frame(scene, 2, 0, ENTRY);
		scene->words[7] = (uint64_t)(ENTRY + 1) << 32;
		assert_walk(scene, STACK_NO_UNWIND_INFO, UNDESCRIBED);
	}
}

TEST(code_that_set_no_frame_pointer_ends_the_stack)
{
	AUTO(scene) scene = scene_at(BLIND);

	set_register(scene, RBP, WORD(4));
	put_frame(scene, 4, 0, ENTRY);
	assert_walk(scene, STACK_NO_UNWIND_INFO, BLIND);
}

TEST(a_null_frame_pointer_is_the_end_only_with_frame_pointers_alone)
{
	for (int alone = 0; alone < 2; alone++) {
		AUTO(scene) scene = scene_at(GENERATED);

		scene->walk.frame_pointers_only = alone;
		set_register(scene, RBP, WORD(4));
		put_frame(scene, 4, 0, GENERATED);
		assert_walk(scene, alone ? STACK_WHOLE : STACK_BROKEN_FRAME_CHAIN, GENERATED,
			    GENERATED);
	}
}

TEST(a_return_address_outside_code_is_no_frame)
{
	AUTO(scene) scene = scene_at(LEAF);

	scene->words[0] = WORD(0);
	assert_walk(scene, STACK_NOT_CODE, LEAF);
}

TEST(a_stack_as_deep_as_the_limit_is_whole)
{
	for (int limit = 1; limit <= 2; limit++) {
		AUTO(scene) scene = scene_at(LEAF);

		scene->walk.max_depth = limit;
		scene->words[0] = ENTRY + 1;
		assert_int_equal(unwind_walk_finish(&scene->walk),
				 limit == 2 ? STACK_WHOLE : STACK_TOO_DEEP);
		assert_int_equal(scene->walk.state.depth, limit);
	}
}

TEST(a_circular_stack_ends_at_the_limit)
{
	AUTO(scene) scene = scene_at(FRAMED);

	set_register(scene, RBP, WORD(4));
	put_frame(scene, 4, WORD(4), FRAMED);
	assert_int_equal(unwind_walk_finish(&scene->walk), STACK_TOO_DEEP);
	assert_int_equal(scene->walk.state.depth, UNWIND_MAX_DEPTH);
}

TEST(a_word_on_a_missing_page_is_unreadable)
{
	for (int before_page = 0; before_page <= 4; before_page += 4) {
		AUTO(scene) scene = scene_at(LEAF);

		scene->walk.stack.present = 1;
		set_register(scene, RSP, WORD(PAGE_WORDS) - before_page);
		assert_walk(scene, STACK_UNREADABLE, LEAF);
	}
}

TEST(a_word_outside_the_copy_is_told_apart)
{
	const uint64_t pointers[] = { WORD(-1), WORD(PAGES * PAGE_WORDS) - 4, UINT64_MAX - 3 };

	for (size_t i = 0; i < ARRAY_SIZE(pointers); i++) {
		AUTO(scene) scene = scene_at(LEAF);

		set_register(scene, RSP, pointers[i]);
		assert_walk(scene, STACK_BEYOND_COPY, LEAF);
	}
}

TEST(so_is_a_register_that_was_saved_outside_the_copy)
{
	AUTO(scene) scene = scene_with_cfi(TESTED, LISTED(DW_CFA_offset | RBP, 2));

	scene->words[0] = FRAMED + 1;
	assert_walk(scene, STACK_BEYOND_COPY, TESTED, FRAMED);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_leaf_without_a_frame_keeps_its_caller),
		cmocka_unit_test(a_call_at_the_end_of_a_function_belongs_to_it),
		cmocka_unit_test(a_signal_frame_gives_the_exact_pc_and_every_register),
		cmocka_unit_test(a_rule_that_needs_an_unknown_register_ends_the_stack),
		cmocka_unit_test(an_indirect_cfa_is_read_from_the_stack),
		cmocka_unit_test(the_return_address_may_be_in_a_register),
		cmocka_unit_test(the_interpreter_restores_registers_for_the_callers),
		cmocka_unit_test(a_guess_that_reaches_the_entry_point_stands),
		cmocka_unit_test(a_guess_that_leads_nowhere_adds_no_caller),
		cmocka_unit_test(an_implausible_frame_pointer_is_not_followed),
		cmocka_unit_test(code_that_set_no_frame_pointer_ends_the_stack),
		cmocka_unit_test(a_null_frame_pointer_is_the_end_only_with_frame_pointers_alone),
		cmocka_unit_test(a_return_address_outside_code_is_no_frame),
		cmocka_unit_test(a_stack_as_deep_as_the_limit_is_whole),
		cmocka_unit_test(a_circular_stack_ends_at_the_limit),
		cmocka_unit_test(a_word_on_a_missing_page_is_unreadable),
		cmocka_unit_test(a_word_outside_the_copy_is_told_apart),
		cmocka_unit_test(so_is_a_register_that_was_saved_outside_the_copy),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
