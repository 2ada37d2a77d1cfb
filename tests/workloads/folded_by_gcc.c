/* GCC makes one function of these two at -O2, whatever the linker. */
#include "workload.h"

static __attribute__((noinline)) void a_idle(long n)
{
	while (n--)
		__asm__ volatile("nop");
}

static __attribute__((noinline)) void hot(long n)
{
	while (n--)
		__asm__ volatile("nop");
}

int main(int argc, char **argv)
{
	if (argc > 5)
		a_idle(atol(argv[1]));
	for_cpu_seconds(0.1)
		hot(1000000L * argc);
}
