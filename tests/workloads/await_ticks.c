/*
 * await_ticks COUNT: sleeps until each CPU that it may run on has taken COUNT more timer
 * interrupts.
 *
 * An emulator's clock runs on while its host does something else, so a span of time promises no
 * samples. A count of interrupts does. For x86-64, with no CPU offline below those CPUs.
 */
#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "workload.h"

static long ticks_of(int cpu)
{
	FILE *table = fopen("/proc/interrupts", "r");
	char line[1024], *column = NULL;
	long ticks = 0;

	REQUIRE(table);
	while (!column && fgets(line, sizeof(line), table))
		column = strstr(line, "LOC:");
	fclose(table);
	REQUIRE(column);
	column += strlen("LOC:");
	for (int i = 0; i <= cpu; i++)
		ticks = strtol(column, &column, 10);
	return ticks;
}

int main(int argc, char **argv)
{
	long count = (long)number_argument(argc, argv, 1, 0), goals[CPU_SETSIZE];
	cpu_set_t cpus;

	REQUIRE(!sched_getaffinity(0, sizeof(cpus), &cpus));
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
		goals[cpu] = CPU_ISSET(cpu, &cpus) ? ticks_of(cpu) + count : 0;
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		while (goals[cpu] && ticks_of(cpu) < goals[cpu])
			usleep(100000);
	}
	return 0;
}
