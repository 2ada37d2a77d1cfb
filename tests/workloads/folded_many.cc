// Functions with the same code, for a linker to fold: a crowd of them, and two overloads.
#include <cstdlib>

#define SPIN(step)                                                 \
	for (volatile long left = n; left > 0; left = left - step) \
	continue

template <int number> __attribute__((noinline)) void crowd(long n)
{
	SPIN(1);
}

template <int count> void call_crowd(long n)
{
	crowd<count>(count == 1 ? n : 0);
	if constexpr (count > 1)
		call_crowd<count - 1>(n);
	asm volatile("");
}

__attribute__((noinline)) void really_ran(long n)
{
	SPIN(2);
}

__attribute__((noinline)) void overloaded(long n)
{
	SPIN(2);
}

// Its caller's record names `overloaded`, and it leaves no frame.
__attribute__((noinline)) void overloaded(long n, long times)
{
	really_ran(n * times);
}

int main(int count, char **arguments)
{
	long n = atol(arguments[1]);

	call_crowd<300>(n);
	overloaded(count);
	overloaded(n, count);
	asm volatile("");
}
