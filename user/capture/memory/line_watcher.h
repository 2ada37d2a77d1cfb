/*
 * Finds who writes to the lines that stall. A plain store hardly waits, so the timer seldom meets
 * one. In short bursts, the threads that are running get watchpoints on one suspect line.
 */
#pragma once

#include "capture/memory/access_maps.h"
#include "capture/memory/cache_line_table.h"
#include "capture/memory/watchpoints.h"

struct line_watch {
	struct space_owner owner;
	struct watched_thread thread;
};

struct line_watcher {
	struct cache_line_table *table;
	const struct access_maps *maps;
	uint64_t bursts;
	int open_errno; /* of the last watchpoint that could not be opened */

	/* Private. */
	VECTOR(struct line_watch) watches; /* empty between bursts */
	size_t line;
	bool seeks_readers;
};

struct line_watcher line_watcher_create(struct cache_line_table *table,
					const struct access_maps *maps);
void line_watcher_deinit(struct line_watcher *watcher);

/* Ends the burst that is on, or else begins one. Returns when to call it again. */
uint64_t line_watcher_toggle_burst(struct line_watcher *watcher);

void line_watcher_end_burst(struct line_watcher *watcher);
