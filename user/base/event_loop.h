/* Waits for descriptors and timers together, and calls the handler of each that is ready. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define NEVER UINT64_MAX

/* An error ends the run, and is its result. */
typedef struct error *loop_handler(void *context);

/* Its owner may change any of these at any time. Times are those of clock_now(). */
struct loop_watch {
	int fd;			 /* handled when it can be read; -1 for none */
	uint64_t due_ns;	 /* handled at that time too; it is then set back to NEVER */
	uint64_t muted_until_ns; /* until then, `fd` is left out of the wait */
	loop_handler *handle;	 /* NULL stops the loop */
	void *context;
	bool is_inner; /* handled in inner turns too, so its handler must take none */
};

struct event_loop;

struct event_loop *event_loop_create(void);
void event_loop_destroy(struct event_loop *loop);

/* The watch lives as long as the loop. Handlers are called in the order in which they came. */
struct loop_watch *event_loop_watch(struct event_loop *loop, int fd, loop_handler *handle,
				    void *context);

/* For a handler: ends the run, once the others that are ready have been called. */
void event_loop_stop(struct event_loop *loop);

/* Runs until the deadline, or until it is stopped. */
struct error *event_loop_run(struct event_loop *loop, uint64_t deadline_ns, bool *was_stopped);

/*
 * For code that must wait for something, even in a handler: waits once, and handles the inner
 * watches. Sets `*is_to_stop` if a watch that stops the loop is ready; once that is set, those are
 * left out. They still stop the run.
 */
struct error *event_loop_inner_turn(struct event_loop *loop, uint64_t deadline_ns,
				    bool *is_to_stop);
