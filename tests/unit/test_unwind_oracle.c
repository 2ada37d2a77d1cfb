/* The tables of real files, against what libdw makes of the same CFI. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gnu/lib-names.h>
#include <link.h>

#include "base/files.h"
#include "cmocka_all.h"
#include "made_elf.h"

struct comparison {
	const struct elf_file *file;
	const struct unwind_table *table;
	size_t compared;
	size_t left_out;
};

/* libdw spells "saved at CFA + n" as an expression. Returns false for any other rule. */
static bool find_saved_offset(Dwarf_Frame *frame, int number, int64_t *offset)
{
	Dwarf_Op room[3], *operations;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, number, room, &operations, &count), 0);
	if (!count || count > 2 || operations[0].atom != DW_OP_call_frame_cfa)
		return false;
	*offset = count == 2 ? (int64_t)operations[1].number : 0;
	return count == 1 || operations[1].atom == DW_OP_plus_uconst;
}

static bool agrees(Dwarf_Frame *frame, const Dwarf_Op *cfa, struct unwind_rule rule)
{
	static const uint8_t saved[] = UNWIND_SAVED_REGISTERS;
	int64_t offset;

	if (!find_saved_offset(frame, UNWIND_RETURN_ADDRESS, &offset))
		return rule.kind == UNWIND_ENTRY || (rule.flags & UNWIND_RETURN_IN_REGISTER);
	/* glibc's lazy binding on arm64, whose CFA we correct. */
	if (UNWIND_HAS_LINK_REGISTER && offset > 0)
		return rule.cfa_offset + rule.return_offset == (int64_t)cfa->number2 + offset;
	if (rule.kind != UNWIND_PLAIN || rule.cfa_register != cfa->number ||
	    rule.cfa_offset != (int64_t)cfa->number2 || rule.return_offset != offset)
		return false;
	for (int slot = 0; slot < UNWIND_SAVED_COUNT; slot++) {
		bool is_saved = find_saved_offset(frame, saved[slot], &offset);

		if (is_saved != ((rule.saved_mask & ~rule.saved_by_frame_mask) >> slot & 1) ||
		    (is_saved && rule.saved[slot] != offset))
			return false;
	}
	return true;
}

static struct unwind_rule rule_at(const struct comparison *comparison, uint64_t address)
{
	const struct elf_segment *segment = elf_file_segment_at_address(comparison->file, address);

	return unwind_table_find(comparison->table, address - segment->address + segment->offset);
}

static void compare_at(struct comparison *comparison, Dwarf_Frame *frame, uint64_t address)
{
	struct unwind_rule rule = rule_at(comparison, address);
	Dwarf_Op *cfa;
	size_t count;

	assert_int_equal(dwarf_frame_cfa(frame, &cfa, &count), 0);
	assert_true(rule.kind != UNWIND_GUESS && rule.kind != UNWIND_BLIND);
	if (count != 1 || cfa->atom != DW_OP_bregx || rule.kind == UNWIND_GENERAL ||
	    rule.kind == UNWIND_COROUTINE)
		comparison->left_out++;
	else if (agrees(frame, cfa, rule))
		comparison->compared++;
	else
		fail_msg("the rules differ at %#lx", address);
}

/* Compares the first and last byte of each row. */
static void compare_text(struct comparison *comparison)
{
	GElf_Shdr text = elf_file_section(comparison->file, ".text").header;
	Dwarf_CFI *cfi = dwarf_getcfi_elf(comparison->file->elf);
	Dwarf_Addr end;

	for (uint64_t address = text.sh_addr; address < text.sh_addr + text.sh_size;
	     address = end) {
		AUTO_FREE Dwarf_Frame *frame = NULL;

		end = address + 1;
		if (dwarf_cfi_addrframe(cfi, address, &frame))
			continue;
		dwarf_frame_info(frame, NULL, &end, NULL);
		/* The CFI of these two roots claims that they have a caller. */
		if (address != comparison->file->header.e_entry &&
		    (address == text.sh_addr ||
		     rule_at(comparison, address - 1).kind != UNWIND_COROUTINE)) {
			compare_at(comparison, frame, address);
			compare_at(comparison, frame, end - 1);
		}
	}
	dwarf_cfi_end(cfi);
}

static void compare_file(const char *path, size_t at_least)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	AUTO(unwind_table) table = table_of_file(fd);
	AUTO(elf_file) file = NULL;

	assert_null(elf_file_open(fd, ELF_ACCESS_MAP, &file));

	struct comparison comparison = { .file = file, .table = table };

	compare_text(&comparison);
	assert_true(comparison.compared >= at_least);
	assert_true(comparison.left_out * 100 < comparison.compared);
}

static const char *path_of_loaded(const char *name)
{
	struct link_map *library;

	assert_int_equal(dlinfo(dlopen(name, RTLD_LAZY | RTLD_NOLOAD), RTLD_DI_LINKMAP, &library),
			 0);
	return library->l_name;
}

TEST(libc_agrees_with_libdw)
{
	compare_file(path_of_loaded(LIBC_SO), 20000);
}

TEST(the_dynamic_linker_agrees_with_libdw)
{
	compare_file(path_of_loaded(LD_SO), 1000);
}

TEST(this_program_agrees_with_libdw)
{
	compare_file("/proc/self/exe", 500);
}

TEST(a_file_without_section_headers_keeps_its_cfi)
{
	AUTO_CLOSE int fd = file_open_regular(path_of_loaded(LD_SO));
	size_t size = file_stamp_of(fd).size;
	AUTO_FREE Elf64_Ehdr *bytes = xcalloc(size, 1);
	AUTO(elf_file) file = NULL;

	assert_int_equal(pread(fd, bytes, size, 0), size);
	bytes->e_shoff = bytes->e_shnum = bytes->e_shstrndx = 0;

	AUTO_CLOSE int stripped = file_from_bytes(bytes, size);
	AUTO(unwind_table) table = table_of_file(stripped);

	assert_null(elf_file_open(fd, ELF_ACCESS_MAP, &file));

	struct comparison comparison = { .file = file, .table = table };

	compare_text(&comparison);
	assert_true(comparison.compared >= 1000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(libc_agrees_with_libdw),
		cmocka_unit_test(the_dynamic_linker_agrees_with_libdw),
		cmocka_unit_test(this_program_agrees_with_libdw),
		cmocka_unit_test(a_file_without_section_headers_keeps_its_cfi),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
