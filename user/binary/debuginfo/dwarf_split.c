#include "binary/debuginfo/dwarf_split.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/files.h"
#include "binary/debuginfo/dwarf_entry.h"

/* What libdw will try, in its order: beside the file, and in the compile directory. */
struct split_paths {
	char *items[2];
};

static void split_paths_deinit(struct split_paths *paths)
{
	free(paths->items[0]);
	free(paths->items[1]);
}

static char *path_from(const char *folder, const char *path)
{
	return *path == '/' ? xstrdup(path) : xasprintf("%s/%s", folder, path);
}

static struct split_paths split_paths_of(const struct elf_file *file, Dwarf_Die *skeleton)
{
	const char *name = dwarf_entry_string(skeleton, DW_AT_dwo_name) ?:
				   dwarf_entry_string(skeleton, DW_AT_GNU_dwo_name);
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", file->fd);
	AUTO_FREE char *path = realpath(link, NULL);
	const char *beside = path ? dirname(path) : "";
	AUTO_FREE char *built_in =
		path_from(beside, dwarf_entry_string(skeleton, DW_AT_comp_dir) ?: ".");

	return (struct split_paths){ { path_from(beside, name ?: ""),
				       path_from(built_in, name ?: "") } };
}

/* Whether a file is there, and no FIFO or device that libdw would open on the way. */
static bool is_worth_trying(int root_fd, const struct split_paths *paths)
{
	bool found = false;

	for (size_t i = 0; i < ARRAY_SIZE(paths->items); i++) {
		AUTO_CLOSE int fd = file_open_in_root(root_fd, paths->items[i]);

		if (fd < 0 && errno != ENOENT && errno != ENOTDIR)
			return false;
		found |= fd >= 0;
	}
	return found;
}

static bool change_root(int root_fd)
{
	return !fchdir(root_fd) && !chroot(".");
}

static bool is_our_root(int root_fd)
{
	struct stat theirs, ours;

	return !fstat(root_fd, &theirs) && !stat("/", &ours) && theirs.st_dev == ours.st_dev &&
	       theirs.st_ino == ours.st_ino;
}

static bool open_in_root(int root_fd, Dwarf_Die *skeleton, Dwarf_Die *result)
{
	AUTO_CLOSE int our_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	bool moved = change_root(root_fd);

	*result = (Dwarf_Die){};
	if (moved || is_our_root(root_fd))
		dwarf_cu_info(skeleton->cu, NULL, NULL, NULL, result, NULL, NULL, NULL);
	if (moved && !change_root(our_root))
		abort();
	/* With none set, libdw would follow the file's .gnu_debugaltlink, outside that root. */
	if (result->addr)
		dwarf_setalt(dwarf_cu_getdwarf(result->cu), dwarf_cu_getdwarf(result->cu));
	return result->addr;
}

/* libdw remembers a failure, so only one root gets a try. */
bool dwarf_split_find(const struct debug_search *search, const struct elf_file *file,
		      Dwarf_Die *skeleton, Dwarf_Die *result)
{
	CLEANUP(split_paths_deinit) struct split_paths paths = split_paths_of(file, skeleton);
	const char *folder;

	if (is_worth_trying(search->query->root_fd, &paths))
		return open_in_root(search->query->root_fd, skeleton, result);
	for (size_t i = 0; (folder = debug_finder_folder(search->finder, i)); i++) {
		AUTO_CLOSE int root_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);

		if (is_worth_trying(root_fd, &paths))
			return open_in_root(root_fd, skeleton, result);
	}
	return false;
}
