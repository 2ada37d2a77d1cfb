/* Opening paths that another process chose. The tests run in a folder with root/ inside it. */
#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>

#include "base/files.h"
#include "base/output_file.h"
#include "cmocka_all.h"

static char folder[] = P_tmpdir "/bpfprof-files-XXXXXX";
static int root;

static void write_file(const char *path, const char *text)
{
	AUTO_FCLOSE FILE *file = fopen(path, "we");

	assert_non_null(file);
	fputs(text, file);
}

static int make_folder(void **unused)
{
	(void)unused;
	if (!mkdtemp(folder) || chdir(folder) || mkdir("root", 0700))
		return -1;
	write_file("file", "outside");
	write_file("root/file", "inside");
	root = open("root", O_PATH | O_CLOEXEC);
	return root < 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
	(void)status, (void)kind, (void)place;
	return remove(path);
}

static int remove_folder(void **unused)
{
	(void)unused;
	return close(root) || nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static void assert_opens_inside(const char *path)
{
	AUTO_CLOSE int fd = file_open_in_root(root, path);
	char text[16] = "";

	assert_true(read(fd, text, sizeof(text) - 1) > 0);
	assert_string_equal(text, "inside");
}

static void assert_refused(int fd, int reason)
{
	assert_int_equal(errno, reason);
	assert_int_equal(fd, -1);
}

TEST(only_a_regular_file_is_opened)
{
	assert_int_equal(mkfifo("root/fifo", 0600), 0);
	assert_refused(file_open_regular("root/fifo"), EINVAL);
	assert_refused(file_open_in_root(root, "/fifo"), EINVAL);
	assert_refused(file_open_regular("/dev/null"), EINVAL);
	assert_refused(file_open_regular("root"), EISDIR);
	assert_refused(file_open_regular("missing"), ENOENT);
}

TEST(no_path_or_symlink_leads_out_of_a_root)
{
	AUTO_FREE char *outside = xasprintf("%s/file", folder);

	assert_int_equal(symlink("../file", "root/up") || symlink("/file", "root/absolute") ||
				 symlink(outside, "root/out") || symlink(folder, "root/folder"),
			 0);
	assert_opens_inside("/../file");
	assert_opens_inside("up");
	assert_opens_inside("absolute");
	assert_refused(file_open_in_root(root, "out"), ENOENT);
	assert_refused(directory_open_in_root(root, "folder"), ENOENT);
}

TEST(text_loses_only_its_last_newline)
{
	const char *const cases[][2] = { { "a\nb\n\n", "a\nb\n" }, { "a", "a" }, { "", "" } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		write_file("text", cases[i][0]);

		AUTO_FREE char *text = file_read_text("%s/text", folder);

		assert_string_equal(text, cases[i][1]);
	}
	assert_null(file_read_text("missing"));
	assert_null(file_read_text("root"));
}

TEST(a_stamp_tells_that_a_file_was_written)
{
	AUTO_CLOSE int fd = file_from_bytes("abc", 3);
	struct file_stamp stamp = file_stamp_of(fd);

	assert_true(file_is_unchanged(fd, stamp));
	assert_int_equal(futimens(fd, (struct timespec[]){ { 1, 0 }, { 1, 0 } }), 0);
	assert_false(file_is_unchanged(fd, stamp));
}

TEST(two_spellings_of_one_output_file_collide)
{
	char folder[] = "/tmp/bpfprof-test-XXXXXX";

	assert_non_null(mkdtemp(folder));

	AUTO_FREE char *plain = xasprintf("%s/a", folder);
	AUTO_FREE char *dotted = xasprintf("%s/./a", folder);
	AUTO_FREE char *link = xasprintf("%s/link", folder);

	assert_false(output_files_collide(plain, link));
	assert_int_equal(symlink("a", link), 0);
	assert_true(output_files_collide(plain, dotted) && output_files_collide(link, plain));
	assert_false(output_files_collide("/dev/null", "/dev/null"));
	assert_int_equal(unlink(link), 0);
	assert_int_equal(rmdir(folder), 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(two_spellings_of_one_output_file_collide),
		cmocka_unit_test(only_a_regular_file_is_opened),
		cmocka_unit_test(no_path_or_symlink_leads_out_of_a_root),
		cmocka_unit_test(text_loses_only_its_last_newline),
		cmocka_unit_test(a_stamp_tells_that_a_file_was_written),
	};

	return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
