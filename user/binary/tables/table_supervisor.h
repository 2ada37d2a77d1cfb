/* The far side of table_workers.h: the supervisor, its workers, and the messages to and from it. */
#pragma once

#include <limits.h>

#include "binary/tables/table_workers.h"

/* Comes with the file's descriptor, and its root's if it has one. */
struct table_order {
	uint32_t id;
	int niceness;
	uint64_t memory;
	char path[PATH_MAX];
};

enum table_outcome {
	TABLE_OUTCOME_BUILT,
	TABLE_OUTCOME_UNSUITED,
	TABLE_OUTCOME_CRASHED,
	TABLE_OUTCOME_TIMED_OUT,
	TABLE_OUTCOME_NOT_STARTED,
};

/* If the table was built, this comes with a sealed file that holds it. */
struct table_report {
	uint32_t id;
	uint32_t outcome;
	uint64_t cpu_ns;
};

/* A message on the socket. Descriptors that are absent are -1, and come last. */
struct table_packet {
	void *bytes;
	size_t size;
	int fds[2];
};

bool table_packet_send(int socket, const struct table_packet *packet);
/* Does not wait. Returns as recv() does. */
ssize_t table_packet_receive(int socket, struct table_packet *packet);

/* For a forked child. Serves until the socket is shut. */
_Noreturn void table_supervisor_run(int socket, const struct table_workers_options *options);
