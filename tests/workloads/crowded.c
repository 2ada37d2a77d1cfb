/*
 * crowded SECONDS: acts as a contended program does, whatever else the machine is doing. It spends
 * that much CPU time in useful(), and as much again in contended() if it may use several CPUs.
 */
#include <sched.h>

#include "workload.h"

#define BURNER(name)                                          \
	static FRAME void name(double seconds)                \
	{                                                     \
		for_cpu_seconds(seconds)                      \
			for (volatile int i = 0; i < 100000;) \
				i++;                          \
	}

BURNER(useful)
BURNER(contended)

int main(int argc, char **argv)
{
	double seconds = number_argument(argc, argv, 1, 0.2);
	cpu_set_t cpus;

	REQUIRE(!sched_getaffinity(0, sizeof(cpus), &cpus));
	printf("may use %d\n", CPU_COUNT(&cpus));
	useful(seconds);
	if (CPU_COUNT(&cpus) > 1)
		contended(seconds);
	return 0;
}
