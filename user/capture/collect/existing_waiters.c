#include "capture/collect/existing_waiters.h"

#include <sys/uio.h>

#include "capture/collect/copy_path.h"
#include "capture/host/kernel_error.h"

/* Whether the thread has slept on since it was sighted, so that its stack is as it was. */
static bool still_waits(const struct sampler *sampler, const struct existing_waiter *existing)
{
	struct waiter waiter;

	return !bpf_map_lookup_elem(bpf_map__fd(sampler->bpf->maps.waiters),
				    &(uint32_t){ existing->key }, &waiter) &&
	       waiter.counted_ns && waiter.since_ns == existing->copy.extras.wait_since_ns;
}

/* The thread's own pages may be swapped out or served by a process, but a read can be killed. */
static void read_pages(struct paged_copy *paged)
{
	struct stack_copy *copy = &paged->copy;
	struct iovec local = { paged->pages, copy->message.end - copy->message.start };
	struct iovec remote = { (void *)(uintptr_t)copy->message.start, local.iov_len };
	ssize_t size = process_vm_readv((pid_t)copy->origin.tid, &local, 1, &remote, 1, 0);

	for (ssize_t page = 0; page < size / COPY_PAGE_SIZE; page++)
		copy->present |= 1ULL << page;
}

struct error *existing_waiters_read(struct inbox *inbox)
{
	const struct sampler *sampler = inbox->tracker->snapshots.sampler;
	size_t size = sizeof(struct paged_copy) + (size_t)COPY_MAX_PAGES * COPY_PAGE_SIZE;
	AUTO_FREE struct paged_copy *paged = xcalloc(1, size);
	AUTO_FCLOSE FILE *stream = fdopen(sampler_find_targets(sampler), "r");
	struct existing_waiter existing;

	if (!stream)
		return kernel_error_explain("list the tasks");
	while (fread(&existing, sizeof(existing), 1, stream) == 1) {
		paged->copy = existing.copy;
		read_pages(paged);
		inbox_handle(inbox);
		if (still_waits(sampler, &existing))
			copy_path_finish(paged, size, inbox);
	}
	return ferror(stream) ? error_create("cannot list the tasks: %m") : NULL;
}
