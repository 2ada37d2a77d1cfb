/* Every function of libc, on both architectures, against objdump's reading of the same bytes. */
#include <ctype.h>

#include "base/files.h"
#include "base/text.h"
#include "binary/code/function_code.h"
#include "cmocka_all.h"

struct listing {
	struct address_list addresses;
	VECTOR(char *) texts;
};

struct stat_counts {
	size_t compared;
	size_t unknown;
	size_t accesses;
	size_t padding; /* between functions */
	size_t outside; /* between functions, and not padding */
};

static void listing_deinit(struct listing *listing)
{
	vector_for_each(text, &listing->texts)
		free(*text);
	vector_deinit(&listing->texts);
	vector_deinit(&listing->addresses);
}

static void read_listing(const char *triple, const char *path, struct listing *listing)
{
	AUTO_FREE char *command =
		xasprintf("%s-objdump -dz --no-show-raw-insn -j .text %s", triple, path);
	FILE *pipe = popen(command, "r");
	char line[1024], *rest;

	while (fgets(line, sizeof(line), pipe)) {
		uint64_t address = strtoull(line, &rest, 16);

		if (*line == ' ' && text_starts_with(rest, ":\t")) {
			vector_push(&listing->addresses, address);
			vector_push(&listing->texts, xstrdup(rest + 2));
		}
	}
	assert_int_equal(pclose(pipe), 0);
}

static void compare_target(const struct instruction *instruction, const char *text)
{
	AUTO_FREE char *target = xasprintf("%lx <", instruction->target);
	bool is_direct = instruction->operation == OPERATION_BRANCH && strchr(text, '<') &&
			 !strstr(text, " *");

	if (is_direct != !!instruction->target || (is_direct && !strstr(text, target)))
		fail_msg("%lx: the target of %s", instruction->address, text);
}

/* We read arm64's addresses from their bits, so they get a second opinion: "[x1, #16]". */
static void compare_arm_address(const struct instruction *instruction, const char *text,
				struct stat_counts *counts)
{
	const struct memory_operand *memory = instruction->memory;
	const char *address = strstr(text, ", [");

	if (!address || instruction->operation == OPERATION_PREFETCH)
		return;

	char *rest = (char *)address + strlen(", [sp");
	unsigned long base = address[3] == 's' ? 31 : strtoul(address + 4, &rest, 10);
	long displacement = text_starts_with(rest, ", #") ? strtol(rest + 3, NULL, 0) : 0;
	bool has_index = text_starts_with(rest, ", ") && isalpha(rest[2]);
	bool writes_back = strstr(address, "]!") || strstr(address, "], ");

	if (instruction->memory_count != 1 || memory->base != base ||
	    memory->displacement != displacement || has_index != (memory->index != REGISTER_NONE) ||
	    (writes_back && !memory->overwrites_address) ||
	    (*text == 'l' ? !memory->reads : !memory->writes))
		fail_msg("%lx: the address of %s", instruction->address, text);
	counts->accesses++;
}

/* Returns how many lines of the listing the function took. */
static size_t compare_function(const struct function_code *code, const struct listing *listing,
			       size_t first, bool is_arm, struct stat_counts *counts)
{
	size_t line = first;

	vector_for_each(instruction, &code->instructions) {
		const char *text = listing->texts.items[line];

		/* To objdump, fwait and the x87 instruction after it are one. */
		if (instruction->floating && !is_arm && *listing->texts.items[line - 1] == 'f' &&
		    instruction->address == listing->addresses.items[line - 1] + 1)
			continue;
		assert_int_equal(instruction->address, listing->addresses.items[line++]);
		counts->compared++;
		counts->unknown += instruction->operation == OPERATION_UNKNOWN;
		compare_target(instruction, text);
		if (is_arm && instruction->operation != OPERATION_UNKNOWN)
			compare_arm_address(instruction, text, counts);
	}
	return line - first;
}

static struct stat_counts compare_libc(const char *triple, const char *path)
{
	CLEANUP(listing_deinit) struct listing listing = {};
	AUTO_CLOSE int fd = file_open_regular(path);
	AUTO(elf_file) file = NULL;
	AUTO(decoder) decoder = NULL;
	struct stat_counts counts = {};

	assert_null(elf_file_open(fd, ELF_ACCESS_COPY, &file));
	assert_null(decoder_create(file->header.e_machine, &decoder));
	read_listing(triple, path, &listing);

	AUTO_FREE struct code_range *ranges = function_bounds_find(file, &listing.addresses);

	for (size_t line = 0; line < listing.addresses.count;) {
		/* The unwind information of a signal's return starts in the padding before it. */
		struct code_range range = { listing.addresses.items[line], ranges[line].end };
		AUTO(function_code) code = NULL;

		if (!range.end) {
			const char *text = listing.texts.items[line++];

			*(strstr(text, "nop") || strstr(text, "%ax,%ax") || strstr(text, "udf") ?
				  &counts.padding :
				  &counts.outside) += 1;
			continue;
		}
		assert_null(function_code_read(file, decoder, &range, 1, &code));
		line += compare_function(code, &listing, line, file->header.e_machine == EM_AARCH64,
					 &counts);
	}
	print_message("%s: %zu instructions agree, %zu of them unknown; %zu lie in no function\n",
		      triple, counts.compared, counts.unknown, counts.outside);
	assert_true(counts.compared > 200000 && counts.outside < counts.compared / 1000);
	return counts;
}

TEST(x86_64_libc_decodes_as_objdump_does)
{
	if (access("/lib/x86_64-linux-gnu/libc.so.6", R_OK)) {
		print_message("there is no x86-64 libc here\n");
		skip();
	}
	assert_int_equal(
		compare_libc("x86_64-linux-gnu", "/lib/x86_64-linux-gnu/libc.so.6").unknown, 0);
}

/* What stays unknown is SVE and memory tagging. */
TEST(arm64_libc_decodes_as_objdump_does)
{
	struct stat_counts counts =
		compare_libc("aarch64-linux-gnu", "/usr/aarch64-linux-gnu/lib/libc.so.6");

	assert_true(counts.accesses > 50000 && counts.unknown < counts.compared / 500);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_64_libc_decodes_as_objdump_does),
		cmocka_unit_test(arm64_libc_decodes_as_objdump_does),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
