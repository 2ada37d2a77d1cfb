/* The call of `finish` is the last instruction of an inlined function, and of its caller too. */
#include "chain.h"

static FRAME _Noreturn void finish(void)
{
	for_cpu_seconds(0.2)
		outer();
	exit(0);
}

static inline __attribute__((always_inline)) void leave(void)
{
	finish(); /* the call */
}

static FRAME void last(void)
{
	leave(); /* the inlined call */
}

int main(void)
{
	last();
	return 0;
}
