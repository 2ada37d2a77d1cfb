/* The rules that are read off arm64 instructions, against what the compiler says of them in CFI. */
#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <link.h>

#include "base/files.h"
#include "binary/elf/aarch64/encoding.h"
#include "binary/unwind/aarch64/frame_flow.h"
#include "cmocka_all.h"
#include "made_elf.h"

struct stat_counts {
	size_t instructions;
	size_t agreeing;
	size_t differing;
};

static bool returns_by_register(struct unwind_rule rule)
{
	return rule.flags & UNWIND_RETURN_IN_REGISTER;
}

/* Two right rules may differ: a value can be in its register and on the stack at once. */
static bool can_both_hold(struct unwind_rule ours, struct unwind_rule theirs, uint32_t word)
{
	if (ours.cfa_register == theirs.cfa_register && ours.cfa_offset != theirs.cfa_offset)
		return false;
	if ((ours.saved_mask & theirs.saved_mask & 1) && ours.saved[0] != theirs.saved[0])
		return false;
	if (returns_by_register(ours) != returns_by_register(theirs))
		return !IS_CALL(word);
	return ours.return_offset == theirs.return_offset;
}

static void compare_function(const struct elf_file *file, const struct unwind_table *table,
			     const struct cfi_function *function, struct stat_counts *counts)
{
	const struct elf_segment *segment = elf_file_segment_at_address(file, function->start);
	uint64_t offset = function->start - segment->address + segment->offset;
	size_t count = (function->end - function->start) / INSTRUCTION_BYTES;
	AUTO_FREE uint32_t *code = xcalloc(count, sizeof(*code));
	AUTO(frame_flow) flow = frame_flow_create(code, count);
	struct unwind_rule ours, theirs = unwind_table_find(table, offset);

	/* The cold part of a function starts with its frame already made. */
	if (theirs.kind != UNWIND_PLAIN || theirs.cfa_offset)
		return;
	elf_file_read(file, function->start, code, count * sizeof(*code));
	frame_flow_enter(flow, 0);
	counts->instructions += count;
	for (size_t i = 0; i < count; i++) {
		theirs = unwind_table_find(table, offset + i * INSTRUCTION_BYTES);
		if (!frame_flow_rule(flow, i, &ours) || ours.kind != UNWIND_PLAIN)
			continue;
		if (can_both_hold(ours, theirs, code[i]))
			counts->agreeing++;
		else
			counts->differing++;
	}
}

TEST(libc_is_read_as_its_cfi_describes_it)
{
	struct link_map *library;
	struct stat_counts counts = {};

	assert_int_equal(dlinfo(dlopen(LIBC_SO, RTLD_LAZY), RTLD_DI_LINKMAP, &library), 0);

	AUTO_CLOSE int fd = file_open_regular(library->l_name);
	AUTO(unwind_table) table = table_of_file(fd);
	AUTO(elf_file) file = NULL;

	assert_null(elf_file_open(fd, ELF_ACCESS_MAP, &file));

	AUTO(cfi) cfi = cfi_read(file);

	vector_for_each(function, &cfi->functions)
		compare_function(file, table, function, &counts);
	print_message("of %zu instructions, %zu agree and %zu differ\n", counts.instructions,
		      counts.agreeing, counts.differing);
	assert_true(counts.instructions > 100000);
	/* The rest is reached only through jump tables and exceptions. */
	assert_true(counts.agreeing > counts.instructions * 8 / 10);
	/* Hand-written CFI has its slips. */
	assert_true(counts.differing < 20);
}

TEST(a_call_with_the_link_register_unsaved_ends_the_trail)
{
	const uint32_t code[] = { 0xd63f0000 /* blr x0 */, 0xd65f03c0 /* ret */, 0xd503201f };
	AUTO(frame_flow) flow = frame_flow_create(code, ARRAY_SIZE(code));
	struct unwind_rule rule;

	frame_flow_enter(flow, 0);
	assert_true(frame_flow_rule(flow, 0, &rule) && returns_by_register(rule));
	assert_true(frame_flow_rule(flow, 1, &rule) && rule.kind == UNWIND_BLIND);
	assert_false(frame_flow_rule(flow, 2, &rule));
}

TEST(any_bytes_give_a_table)
{
	AUTO_MADE_ELF elf = { .machine = EM_AARCH64, .code_size = 200001, .plt_size = 1001 };
	AUTO_FREE uint8_t *bytes = xcalloc(elf.code_size, 1);
	unsigned int seed = 1;

	for (size_t i = 0; i < elf.code_size; i++)
		bytes[i] = rand_r(&seed) >> 8;
	made_elf_put_code(&elf, 0, cursor_over(bytes, elf.code_size));
	for (size_t start = 0; start < elf.code_size; start += 101)
		made_elf_add_symbol(&elf, start);

	AUTO(unwind_table) table = made_elf_table(&elf);

	assert_true(returns_by_register(unwind_table_find(table, MADE_OFFSET + 101 * 400)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libc_is_read_as_its_cfi_describes_it),
		cmocka_unit_test(a_call_with_the_link_register_unsaved_ends_the_trail),
		cmocka_unit_test(any_bytes_give_a_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
