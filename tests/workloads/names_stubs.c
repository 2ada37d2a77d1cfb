/* names_stubs plt|vdso: calls something so short that its PLT stub, or the vDSO, gets samples. */
#include <string.h>

#include "workload.h"

static const char *volatile empty = "";
static volatile long sink;

static FRAME void compare(void)
{
	for (int i = 0; i < 100000; i++)
		sink = strcmp(empty, empty);
}

static FRAME void read_clock(void)
{
	for (int i = 0; i < 10000; i++)
		sink = (long)clock_seconds(CLOCK_MONOTONIC_COARSE);
}

int main(int argc, char **argv)
{
	void (*work)(void) = argc > 1 && argv[1][0] == 'v' ? read_clock : compare;

	for_cpu_seconds(0.4)
		work();
	return 0;
}
