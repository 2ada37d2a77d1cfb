/*
 * twin SECONDS [COMMAND...]: works in a function called NAME, then executes COMMAND. As a library,
 * it does the same work in twin_run. Builds that differ in NAME and FRAME_BYTES have their code at
 * the same addresses, so stale names or unwind rules give a wrong answer rather than none.
 */
#include <unistd.h>

#include "chain.h"

#ifndef NAME
#define NAME twin
#define FRAME_BYTES 16
#endif

static FRAME void NAME(void)
{
	char bytes[FRAME_BYTES];

	outer();
	__asm__ volatile("" : : "r"(bytes) : "memory");
}

FRAME void twin_run(double seconds)
{
	for_cpu_seconds(seconds)
		NAME();
}

int main(int argc, char **argv)
{
	twin_run(number_argument(argc, argv, 1, 0.2));
	if (argc > 2)
		REQUIRE(!execv(argv[2], argv + 2));
	return 0;
}
