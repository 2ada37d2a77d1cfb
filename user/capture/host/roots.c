#include "capture/host/roots.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "capture/host/descriptors.h"

void roots_deinit(struct roots *roots)
{
	vector_for_each(root, &roots->list)
		free(*root);
	vector_deinit(&roots->list);
}

struct root *roots_get(struct roots *roots, uint32_t tid)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/root", tid);
	AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct root *unused = NULL;
	struct statx status;

	if (fd < 0 ||
	    statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_INO | STATX_MNT_ID, &status))
		return NULL;
	vector_for_each(root, &roots->list) {
		if (!(*root)->references)
			unused = *root;
		else if ((*root)->mount == status.stx_mnt_id && (*root)->inode == status.stx_ino)
			return root_hold(*root);
	}
	fd = descriptor_hold(fd);
	if (fd < 0)
		return NULL;
	if (!unused) {
		unused = xcalloc(1, sizeof(*unused));
		vector_push(&roots->list, unused);
	}
	*unused = (struct root){ take_fd(&fd), 1, status.stx_mnt_id, status.stx_ino };
	return unused;
}

struct root *root_hold(struct root *root)
{
	if (root)
		root->references++;
	return root;
}

void root_put(struct root *root)
{
	if (root && !--root->references)
		close(root->fd);
}
