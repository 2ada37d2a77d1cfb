#include "profile/model/task_filter.h"

#include "base/text.h"
#include "profile/model/profile_merge.h"

static bool is_under(const char *path, const char *folder)
{
	size_t length = strlen(folder) - text_ends_with(folder, "/");

	return *path && !strncmp(path, folder, length) && (!path[length] || path[length] == '/');
}

static bool matches(const void *context, const struct profile *profile,
		    const struct profile_sample *sample)
{
	const struct task_filter *filter = context;
	const struct profile_task *task = profile_task(profile, sample->task);

	return (!filter->pid || filter->pid == task->pid) &&
	       (!filter->comm || !strcmp(filter->comm, profile_string(profile, task->comm)) ||
		!strcmp(filter->comm, profile_string(profile, task->process))) &&
	       (!filter->container ||
		text_starts_with(profile_string(profile, task->container), filter->container)) &&
	       (!filter->cgroup || is_under(profile_string(profile, task->cgroup), filter->cgroup));
}

struct error *task_filter_add(const struct task_filter *filter, const struct profile *part,
			      struct profile **sum)
{
	TRY(profile_merge_into(sum, part, (struct sample_picker){ matches, filter }));
	profile_total_counters(*sum);
	return NULL;
}
