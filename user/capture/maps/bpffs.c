#include "capture/maps/bpffs.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"

#define FOLDER "bpfprof"
#define MOUNTED_MARK "bpfprof-mounted"
/*
 * Two mounts at once would hide one of them. Only root can open this, so no one else can stall us.
 */
#define MOUNT_LOCK "/run/bpfprof.lock"

static bool is_bpffs(const char *path)
{
	struct statfs system;

	return !statfs(path, &system) && system.f_type == BPF_FS_MAGIC;
}

static int lock_mounts(void)
{
	int fd = open(MOUNT_LOCK, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);

	flock(fd, LOCK_EX);
	return fd;
}

/* Not counting our mark, nor the files that the kernel puts in each bpffs. */
static bool is_empty(const char *root)
{
	AUTO_FREE char *pattern = xasprintf("%s/*", root);
	CLEANUP(globfree) glob_t found = {};

	glob(pattern, GLOB_NOSORT, NULL, &found);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		if (!text_ends_with(found.gl_pathv[i], ".debug") &&
		    !text_ends_with(found.gl_pathv[i], "/" MOUNTED_MARK))
			return false;
	}
	return true;
}

static struct error *mount_bpffs(const char *root)
{
	AUTO_FREE char *mark = xasprintf("%s/" MOUNTED_MARK, root);

	if (!is_empty(root))
		return error_advise(error_create("%s has files in it, and is not a bpffs", root),
				    "Give --pin-dir a bpffs or an empty folder.");
	if ((mkdir(root, 0700) && errno != EEXIST) ||
	    mount("bpf", root, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700"))
		return error_advise(error_create("cannot mount a bpffs on %s: %m", root),
				    "Run it with sudo, or give --pin-dir one that is mounted.");
	mkdir(mark, 0700);
	return NULL;
}

struct error *bpffs_open_folder(const char *root, bool creates, int *fd)
{
	AUTO_FREE char *path = xasprintf("%s/" FOLDER, root);
	AUTO_CLOSE int lock = creates ? lock_mounts() : -1;
	struct stat status;

	*fd = -1;
	if (!is_bpffs(root)) {
		if (!creates)
			return NULL;
		TRY(mount_bpffs(root));
	}
	if (creates)
		mkdir(path, 0700);

	AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);

	if (folder < 0 && errno == ENOENT && !creates)
		return NULL;
	if (folder < 0 || fstat(folder, &status))
		return error_advise(error_create("cannot open %s: %m", path), "Run it with sudo.");
	/* By default anyone may make folders in a bpffs. */
	if (status.st_uid != geteuid())
		return error_advise(error_create("%s belongs to another user", path),
				    "Remove it, or use --pin-dir.");
	*fd = take_fd(&folder);
	return NULL;
}

void bpffs_tidy(const char *root)
{
	AUTO_FREE char *folder = xasprintf("%s/" FOLDER, root);
	AUTO_FREE char *mark = xasprintf("%s/" MOUNTED_MARK, root);
	AUTO_CLOSE int lock = lock_mounts();
	struct stat status;

	if (!is_bpffs(root))
		return;
	rmdir(folder);
	if (!lstat(mark, &status) && !status.st_uid && is_empty(root))
		umount2(root, 0);
}
