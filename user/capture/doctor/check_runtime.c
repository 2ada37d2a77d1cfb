/* Looks for a language runtime among the files that a process has mapped, as a recording would. */
#include <fcntl.h>

#include "base/text.h"
#include "capture/doctor/check.h"
#include "capture/host/procfs.h"
#include "capture/processes/code_files.h"

struct runtime_search {
	uint32_t pid;
	struct root *root;
	struct code_files files;
	const struct code_file *found;	/* the first that can be read, or else the first */
	const struct code_file *unread; /* the first that could not be opened */
};

static void consider(void *context, const struct mapped_region *region)
{
	struct runtime_search *search = context;
	const struct code_file *file =
		code_files_find(&search->files, region) ?:
			code_files_open(&search->files, region, search->pid, search->root);

	if (file && file->fd < 0 && !search->unread)
		search->unread = file;
	if (file && file->runtime &&
	    (!search->found || (search->found->runtime->problem && !file->runtime->problem)))
		search->found = file;
}

static void report_found(struct check *check, const struct code_file *file)
{
	const struct runtime_build *build = file->runtime;

	check->runtime = (struct found_runtime){ build->type->name, xstrdup(build->version),
						 xstrdup(file->path) };
	if (build->problem)
		check_conclude(check, CHECK_LIMITED,
			       "%s %s, in %s, shows only its native frames: %s", build->type->name,
			       build->version, file->path, build->problem);
	else
		check_conclude(check, CHECK_WORKS, "%s %s, in %s", build->type->name,
			       build->version, file->path);
}

static void report_none(struct check *check, uint32_t pid)
{
	AUTO_FREE char *names = xstrdup("");

	for (uint64_t kind = 0; kind < RUNTIME_KIND_COUNT; kind++) {
		if (runtime_type_of(kind))
			text_append(&names, "%s%s", *names ? ", " : "",
				    runtime_type_of(kind)->name);
	}
	check_conclude(check, CHECK_ABSENT,
		       "no file that process %u has mapped exports the symbols of a known runtime "
		       "(%s)",
		       pid, names);
}

void check_runtime(struct check *check)
{
	struct roots roots = {};
	struct runtime_search search = { .pid = check->options->pid };
	AUTO_FREE char *maps = xasprintf("/proc/%u/maps", search.pid);
	AUTO_CLOSE int maps_fd = open(maps, O_RDONLY | O_CLOEXEC);

	if (maps_fd < 0) {
		check_advise(check_conclude(check, CHECK_FAILS, "cannot read %s: %m", maps),
			     "Run it with sudo.");
		return;
	}
	search.root = roots_get(&roots, search.pid);

	size_t count = procfs_read_code(search.pid, consider, &search);

	if (search.found)
		report_found(check, search.found);
	else if (search.unread)
		check_advise(check_conclude(check, CHECK_FAILS,
					    "none was found, but %s could not be opened",
					    search.unread->path),
			     "Run it with sudo.");
	else if (!count)
		check_conclude(check, CHECK_ABSENT,
			       "process %u maps no code: it is a kernel thread, or has ended",
			       search.pid);
	else
		report_none(check, search.pid);
	code_files_deinit(&search.files);
	root_put(search.root);
	roots_deinit(&roots);
}
