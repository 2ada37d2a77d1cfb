#include "capture/runtimes/remote_walk.h"

#include "shared/runtime_steps.h"

struct remote_walk {
	struct runtime_walk walk;
	struct runtime_names *names;
};

static int runtime_read(struct runtime_walk *walk, __u64 address, __u64 size)
{
	return size <= sizeof(walk->buffer) &&
	       process_memory_read(walk->thread.tid, address, walk->buffer, size) == size;
}

static int runtime_read_stretch(struct runtime_walk *walk, __u64 address, __u64 size)
{
	return size <= sizeof(walk->stretch) &&
	       process_memory_read(walk->thread.tid, address, walk->stretch, size) == size;
}

static __u64 runtime_read_word(struct runtime_walk *walk, __u64 address)
{
	__u64 word;

	return process_memory_read(walk->thread.tid, address, &word, sizeof(word)) == sizeof(word) ?
		       word :
		       0;
}

static __u32 runtime_identify(struct runtime_walk *walk, __u64 check)
{
	(void)check;
	return runtime_names_add_live(((struct remote_walk *)walk)->names, walk);
}

void remote_walk_run(struct runtime_walk *walk, struct runtime_names *names)
{
	struct remote_walk remote = { { .thread = walk->thread, .layout = walk->layout }, names };
	enum runtime_step last = RUNTIME_GOES_ON;

	for (int i = 0; i < RUNTIME_MAX_STEPS && last == RUNTIME_GOES_ON &&
			!runtime_walk_is_full(&remote.walk);
	     i++)
		last = runtime_step(&remote.walk);
	runtime_walk_finish(&remote.walk, last);
	*walk = remote.walk;
}
