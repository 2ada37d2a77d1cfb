/* Tables that are built in a confined process, and what is accepted from it. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/confinement.h"
#include "base/files.h"
#include "binary/tables/table_transfer.h"
#include "binary/tables/table_workers.h"
#include "binary/unwind/general_row.h"
#include "cmocka_all.h"
#include "made_elf.h"

static struct table_result result_for(int fd, struct table_workers_options options)
{
	AUTO(table_workers) workers = table_workers_create(options);
	struct table_result result;

	table_workers_start(workers, &(struct table_job){ 7, fd, -1, "/program", 0 });
	while (!table_workers_take(workers, &result))
		poll(&(struct pollfd){ table_workers_fd(workers), POLLIN, 0 }, 1, -1);
	assert_int_equal(result.id, 7);
	assert_int_equal(table_workers_fd(workers), -1);
	return result;
}

TEST(a_worker_builds_what_we_would)
{
	AUTO_CLOSE int fd = file_open_regular("/proc/self/exe");
	AUTO(unwind_table) ours = table_of_file(fd);
	AUTO(unwind_table) theirs = result_for(fd, (struct table_workers_options){}).table;

	assert_non_null(theirs);
	assert_int_equal(theirs->unit_count, ours->unit_count);
	assert_memory_equal(theirs->units, ours->units, ours->unit_count * sizeof(*ours->units));
}

TEST(a_worker_that_is_late_is_ended)
{
	AUTO_CLOSE int fd = file_open_regular("/proc/self/exe");
	struct table_result result =
		result_for(fd, (struct table_workers_options){ .deadline_ns = 1 });

	assert_null(result.table);
	assert_non_null(strstr(result.failure, "too long"));
}

TEST(what_is_no_program_has_no_table_and_needs_no_note)
{
	AUTO_CLOSE int fd = file_open_regular("/etc/passwd");
	struct table_result result = result_for(fd, (struct table_workers_options){});

	assert_null(result.table);
	assert_null(result.failure);
}

static bool is_refused(long result)
{
	return result < 0 && errno == EPERM;
}

TEST(a_confined_process_can_reach_nothing_new)
{
	pid_t pid = fork();
	int status;

	if (!pid)
		_exit(!(confine_privileges() &&
			is_refused(open("/dev/null", O_RDONLY | O_CLOEXEC)) &&
			is_refused(stat("/dev/null", &(struct stat){})) &&
			is_refused(socket(AF_UNIX, SOCK_STREAM, 0))));
	assert_int_equal(waitpid(pid, &status, 0), pid);
	assert_int_equal(status, 0);
}

/* One page with two rows, of which the second has a general rule. */
static struct unwind_table *small_table(void)
{
	static const uint8_t expression[] = { 1, 2, 3 };
	struct unwind_table *table = xcalloc(1, sizeof(*table));

	table->extent.page_count = 1;
	table->unit_count = 3;
	table->units = xcalloc(3, sizeof(*table->units));
	table->units[0] = (union unwind_unit){ .words = { 2, 4, 1 << UNWIND_PAGE_BITS,
							  2 << UNWIND_PAGE_BITS | 9 } };
	table->units[1].rule.kind = UNWIND_PLAIN;
	table->units[2].rule.kind = UNWIND_GENERAL;
	assert_true(general_row_keep(table,
				     &(struct cfi_row){ .cfa_expression = { expression, 3 } },
				     &table->units[2].rule.operand));
	return table;
}

static struct unwind_table *transfer(const struct unwind_table *table, size_t missing_bytes)
{
	AUTO_FCLOSE FILE *file = tmpfile();

	table_transfer_write(table, file);

	size_t size = ftell(file);

	assert_int_equal(fseek(file, 0, SEEK_SET), 0);
	return table_transfer_read(file, size - MIN(missing_bytes, size));
}

TEST(general_rows_come_across)
{
	AUTO(unwind_table) sent = small_table();
	AUTO(unwind_table) table = transfer(sent, 0);
	const struct cfi_row *row =
		interner_key(&table->general_rows, unwind_table_find(table, 9).operand);

	assert_int_equal(unwind_table_find(table, 8).kind, UNWIND_PLAIN);
	assert_int_equal(row->cfa_expression.size, 3);
	assert_memory_equal(row->cfa_expression.bytes, "\1\2\3", 3);
	for (size_t missing = 1; missing < 2048; missing += 7)
		assert_null(transfer(sent, missing));
}

#define assert_refused_with(change)                       \
	do {                                              \
		AUTO(unwind_table) table = small_table(); \
                                                          \
		table->change;                            \
		assert_null(transfer(table, 0));          \
	} while (0)

TEST(a_table_that_could_lead_a_search_or_a_step_astray_is_refused)
{
	assert_refused_with(extent.page_count = 1000);
	assert_refused_with(units[0].words[1] = 1000);
	assert_refused_with(units[0].words[1] = 2);
	assert_refused_with(units[0].words[2] |= 1);
	assert_refused_with(units[0].words[3] = 3 << UNWIND_PAGE_BITS | 9);
	assert_refused_with(units[0].words[3] = 9);
	assert_refused_with(units[1].rule.kind = UINT8_MAX);
	assert_refused_with(units[1].rule.cfa_register = UINT8_MAX);
	assert_refused_with(units[2].rule.operand = 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_worker_builds_what_we_would),
		cmocka_unit_test(a_worker_that_is_late_is_ended),
		cmocka_unit_test(what_is_no_program_has_no_table_and_needs_no_note),
		cmocka_unit_test(a_confined_process_can_reach_nothing_new),
		cmocka_unit_test(general_rows_come_across),
		cmocka_unit_test(a_table_that_could_lead_a_search_or_a_step_astray_is_refused),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
