#include "profile/model/task_filter.h"

#include "base/text.h"
#include "profile/model/profile_merge.h"

static bool is_under(const char *path, const char *folder)
{
	size_t length = strlen(folder) - text_ends_with(folder, "/");

	return *path && !strncmp(path, folder, length) && (!path[length] || path[length] == '/');
}

static bool matches(const struct task_filter *filter, const struct profile *profile, uint32_t id)
{
	const struct profile_task *task = profile_task(profile, id);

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
	const struct profile *parts[] = { part, *sum };
	struct profile *merged;

	TRY(profile_merge(parts, *sum ? 2 : 1, &merged));
	vector_for_each(sample, &merged->samples) {
		if (!matches(filter, merged, sample->task))
			sample->count = sample->weight = 0;
	}
	profile_drop_empty_samples(merged);
	profile_total_counters(merged);
	profile_destroy(*sum);
	*sum = merged;
	return NULL;
}
