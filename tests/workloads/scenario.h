/* For workloads that hold several cases: `program SCENARIO SECONDS [ARGUMENT...]`. */
#pragma once

#include <string.h>

#include "workload.h"

struct scenario {
	const char *name;
	void (*run)(double seconds, char **arguments);
};

#define SCENARIO(name) \
	static FRAME void name(double seconds, __attribute__((unused)) char **arguments)

/* `scenarios` ends with an empty entry. Exits when the command line names none of them. */
static inline const struct scenario *scenario_find(const struct scenario *scenarios, int argc,
						   char **argv)
{
	for (; argc >= 3 && scenarios->name; scenarios++)
		if (!strcmp(scenarios->name, argv[1]))
			return scenarios;
	fprintf(stderr, "usage: %s SCENARIO SECONDS [ARGUMENT...]\n", argv[0]);
	exit(2);
}
