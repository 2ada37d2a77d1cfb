#include "base/event_loop.h"

#include <poll.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/vector.h"

struct event_loop {
	VECTOR(struct loop_watch *) watches;
	bool is_stopped;
};

/* One wait and the handlers after it. A handler may take an inner turn of its own. */
struct turn {
	VECTOR(struct loop_watch *) watches;
	VECTOR(struct pollfd) polled; /* by watch */
	bool is_stopped;	      /* by a watch that has no handler */
};

static void turn_deinit(struct turn *turn)
{
	vector_deinit(&turn->watches);
	vector_deinit(&turn->polled);
}

struct event_loop *event_loop_create(void)
{
	return xcalloc(1, sizeof(struct event_loop));
}

void event_loop_destroy(struct event_loop *loop)
{
	if (!loop)
		return;
	vector_for_each(watch, &loop->watches)
		free(*watch);
	vector_deinit(&loop->watches);
	free(loop);
}

struct loop_watch *event_loop_watch(struct event_loop *loop, int fd, loop_handler *handle,
				    void *context)
{
	struct loop_watch *watch = xcalloc(1, sizeof(*watch));

	*watch = (struct loop_watch){
		.fd = fd, .due_ns = NEVER, .handle = handle, .context = context
	};
	vector_push(&loop->watches, watch);
	return watch;
}

void event_loop_stop(struct event_loop *loop)
{
	loop->is_stopped = true;
}

static void wait_for_any(struct turn *turn, uint64_t until_ns)
{
	uint64_t now = clock_now();

	vector_for_each(each, &turn->watches) {
		const struct loop_watch *watch = *each;
		bool is_muted = now < watch->muted_until_ns;

		vector_push(&turn->polled, (struct pollfd){ is_muted ? -1 : watch->fd, POLLIN, 0 });
		until_ns =
			MIN(MIN(until_ns, watch->due_ns), is_muted ? watch->muted_until_ns : NEVER);
	}

	uint64_t wait = until_ns - MIN(until_ns, now);

	ppoll(turn->polled.items, turn->polled.count,
	      &(struct timespec){ (time_t)(wait / SECOND), (long)(wait % SECOND) }, NULL);
}

static struct error *handle_ready(struct turn *turn)
{
	uint64_t now = clock_now();

	for (size_t i = 0; i < turn->polled.count; i++) {
		struct loop_watch *watch = turn->watches.items[i];

		if (watch->due_ns <= now)
			watch->due_ns = NEVER;
		else if (!turn->polled.items[i].revents)
			continue;
		if (watch->handle)
			TRY(watch->handle(watch->context));
		else
			turn->is_stopped = true;
	}
	return NULL;
}

struct error *event_loop_run(struct event_loop *loop, uint64_t deadline_ns, bool *was_stopped)
{
	loop->is_stopped = false;
	while (!loop->is_stopped && clock_now() < deadline_ns) {
		CLEANUP(turn_deinit) struct turn turn = {};

		vector_for_each(watch, &loop->watches)
			vector_push(&turn.watches, *watch);
		wait_for_any(&turn, deadline_ns);
		TRY(handle_ready(&turn));
		loop->is_stopped |= turn.is_stopped;
	}
	*was_stopped = loop->is_stopped;
	return NULL;
}

struct error *event_loop_inner_turn(struct event_loop *loop, uint64_t deadline_ns, bool *is_to_stop)
{
	CLEANUP(turn_deinit) struct turn turn = {};

	vector_for_each(watch, &loop->watches) {
		if ((*watch)->handle ? (*watch)->is_inner : !*is_to_stop)
			vector_push(&turn.watches, *watch);
	}
	wait_for_any(&turn, deadline_ns);
	TRY(handle_ready(&turn));
	*is_to_stop |= turn.is_stopped;
	return NULL;
}
