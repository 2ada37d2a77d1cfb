#include "capture/host/descriptors.h"

#include <stdint.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/vector.h"

static struct rlimit current_limit(void)
{
	struct rlimit limit = {};

	getrlimit(RLIMIT_NOFILE, &limit);
	return limit;
}

void descriptors_raise_limit(void)
{
	rlim_t most = current_limit().rlim_max;

	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ most, most });
}

struct error *descriptors_demand(unsigned int count)
{
	AUTO_FREE VECTOR(int) opened = {};

	for (int fd; opened.count < count && (fd = eventfd(0, EFD_CLOEXEC)) >= 0;)
		vector_push(&opened, fd);
	vector_for_each(fd, &opened)
		close(*fd);
	if (opened.count == count)
		return NULL;

	uintmax_t limit = current_limit().rlim_cur;

	return error_advise(error_create("the limit of %ju open files is too low", limit),
			    "Raise it with `ulimit -n`, to at least %ju.",
			    limit + count - opened.count);
}

/* The kernel gives out the lowest number that is free. */
int descriptor_hold(int fd)
{
	if (fd < 0 || (rlim_t)fd + DESCRIPTORS_IN_RESERVE < current_limit().rlim_cur)
		return fd;
	close(fd);
	return -1;
}
