#include "base/files.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/clock.h"

static int reopen_if_regular(int path_fd)
{
	AUTO_CLOSE int fd = path_fd;
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : EINVAL;
		return -1;
	}

	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", fd);

	/* O_NONBLOCK: the owner could otherwise hold us up with a lease. */
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int resolve_in_root(int root_fd, const char *path, int flags)
{
	struct open_how how = {
		.flags = O_PATH | O_CLOEXEC | flags,
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	return (int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how));
}

int file_open_regular(const char *path)
{
	return reopen_if_regular(open(path, O_PATH | O_CLOEXEC));
}

/* The kernel's files outside /sys have no size. */
int file_open_stored(const char *path)
{
	AUTO_CLOSE int fd = file_open_regular(path);
	struct statfs system;

	if (fd < 0 || fstatfs(fd, &system))
		return -1;
	if (file_stamp_of(fd).size && system.f_type != SYSFS_MAGIC &&
	    system.f_type != PROC_SUPER_MAGIC)
		return take_fd(&fd);
	errno = ENODATA;
	return -1;
}

int file_open_in_root(int root_fd, const char *path)
{
	return reopen_if_regular(resolve_in_root(root_fd, path, 0));
}

int directory_open_in_root(int root_fd, const char *path)
{
	return resolve_in_root(root_fd, path, O_DIRECTORY);
}

/* O_PATH, so that reads and writes still fail. */
void files_plug_standard_streams(void)
{
	int fd;

	do
		fd = open("/", O_PATH | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	cleanup_close(&fd);
}

int file_from_bytes(const void *bytes, size_t size)
{
	AUTO_CLOSE int fd = memfd_create("bpfprof", MFD_CLOEXEC);

	if (fd < 0 || pwrite(fd, bytes, size, 0) != (ssize_t)size)
		return -1;
	return take_fd(&fd);
}

char *file_read_text(const char *path_format, ...)
{
	AUTO_FREE char *path = FORMAT_ARGUMENTS(path_format);
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *text = NULL;
	size_t capacity = 0;

	if (!file)
		return NULL;

	ssize_t length = getdelim(&text, &capacity, '\0', file);

	if (length < 0)
		return ferror(file) ? NULL : xstrdup("");
	if (text[length - 1] == '\n')
		text[length - 1] = '\0';
	return TAKE(text);
}

struct file_stamp file_stamp_of(int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return (struct file_stamp){};
	return (struct file_stamp){ status.st_size,
				    status.st_mtim.tv_sec * SECOND + status.st_mtim.tv_nsec };
}

bool file_is_unchanged(int fd, struct file_stamp stamp)
{
	struct file_stamp now = file_stamp_of(fd);

	return now.size == stamp.size && now.modified_ns == stamp.modified_ns;
}
