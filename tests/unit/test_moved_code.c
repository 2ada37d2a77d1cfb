/* What it costs to compare a process's memory with a file. */
#include "base/clock.h"
#include "base/text.h"
#include "capture/processes/moved_code.h"
#include "cmocka_all.h"

#define PAGE 4096UL
#define PAGES 100

static uint8_t memory[PAGES * PAGE];

static uint64_t bytes_read(void)
{
	AUTO_FREE char *counts = file_read_text("/proc/self/io");

	return text_number_after(counts, "rchar:");
}

/* The blocks that a try compares. It must fail. */
static uint64_t cost_of_try(struct moved_guess *guess, const struct code_file *file, uint64_t now)
{
	uint64_t before = bytes_read();

	assert_false(moved_code_matches(guess, file, getpid(), now));
	return (bytes_read() - before) / PAGE / 2;
}

TEST(a_near_copy_cannot_keep_us_comparing)
{
	AUTO_FCLOSE FILE *stored = tmpfile();
	struct elf_segment segment = { .size = sizeof(memory) };
	struct code_file file = { .fd = fileno(stored), .segments = { &segment, 1, 1 } };
	struct moved_guess guess = { .start = (uintptr_t)memory,
				     .end = (uintptr_t)memory + sizeof(memory),
				     .until_ns = SECOND };

	if (access("/proc/self/io", R_OK))
		skip();
	assert_int_equal(ftruncate(file.fd, sizeof(memory)), 0);
	memory[0] = 1;
	assert_int_equal(cost_of_try(&guess, &file, 0), PAGES);
	assert_int_equal(cost_of_try(&guess, &file, 10 * MILLISECOND), 0);
	assert_int_equal(cost_of_try(&guess, &file, 100 * MILLISECOND), 1);
	memory[0] = 0;
	assert_true(moved_code_matches(&guess, &file, getpid(), 100 * MILLISECOND));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_near_copy_cannot_keep_us_comparing),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
