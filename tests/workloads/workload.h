/*
 * What every workload shares. Workloads run for an amount of CPU time, not of wall time, so that
 * the number of samples is known however busy the machine is.
 */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

/* A function that keeps its name and its own frame: never inlined, cloned or merged. */
#ifdef __clang__
#define FRAME __attribute__((noinline, used))
#else
#define FRAME __attribute__((noipa, used))
#endif

/* Follows a last call, which would otherwise become a jump and drop the caller's frame. */
#define KEEP_FRAME() __asm__ volatile("")

#define REQUIRE(condition)                  \
	do {                                \
		if (!(condition)) {         \
			perror(#condition); \
			exit(1);            \
		}                           \
	} while (0)

static inline double clock_seconds(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec + now.tv_nsec / 1e9;
}

/* Repeats the statement after it until this thread has used `seconds` more of CPU time. */
#define for_cpu_seconds(seconds)                                               \
	for (double end_ = clock_seconds(CLOCK_THREAD_CPUTIME_ID) + (seconds); \
	     clock_seconds(CLOCK_THREAD_CPUTIME_ID) < end_;)

static inline double number_argument(int argc, char **argv, int index, double fallback)
{
	return index < argc ? strtod(argv[index], NULL) : fallback;
}
