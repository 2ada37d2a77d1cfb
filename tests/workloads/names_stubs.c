/* Spends 0.3 s reading the clock in the vDSO. `compare` is there for its call of a PLT stub. */
#include <string.h>

#include "workload.h"

static const char *volatile empty = "";
static volatile long sink;

static FRAME void compare(void)
{
	sink = strcmp(empty, empty);
}

static FRAME void read_clock(void)
{
	for (int i = 0; i < 10000; i++)
		sink = (long)clock_seconds(CLOCK_MONOTONIC_COARSE);
}

int main(void)
{
	compare();
	for_cpu_seconds(0.3)
		read_clock();
	return 0;
}
