/* Fetches debug files from the servers in DEBUGINFOD_URLS. Without it, nothing is even loaded. */
#pragma once

#include "base/error.h"

/* Called while a download makes progress, so that a watchdog can be told to wait. */
struct heartbeat {
	void (*beat)(void *context);
	void *context;
};

struct debuginfod;

struct debuginfod *debuginfod_create(struct heartbeat heartbeat);

/*
 * Sets `fd` to the file with that hexadecimal build ID, or to -1 if no server has it within
 * DEBUGINFOD_MAXSIZE. A server that cannot be reached, or sends nothing for DEBUGINFOD_TIMEOUT
 * seconds (3 by default), is an error, after which no more is asked.
 */
struct error *debuginfod_fetch(struct debuginfod *servers, const char *build_id, int *fd);
