/*
 * Functions with identical code, for a linker to fold. Only those named hot_ run. The unit is
 * compiled twice, once with -DSECOND_UNIT, so that twins are found across units too.
 */
#include <stdint.h>

#include "workload.h"

#define KEEP __attribute__((noinline))
#define INLINE static inline __attribute__((always_inline))
/* Each of these is on one line, by which tests know it. */
/* clang-format off */
#define MIX(name) INLINE uint64_t name(uint64_t x) { x = x * x * x * x * x + 1; __asm__ volatile("" : "+r"(x)); return x; }
#define LEAF(name, mix) KEEP void name(long n) { for (uint64_t x = 1; n--;) x = mix(x); }
#define CALLER(name, leaf) KEEP void name(long n) { leaf(n); KEEP_FRAME(); }
/* clang-format on */

void hot_elsewhere(long n);

#ifdef SECOND_UNIT
MIX(hot_elsewhere_mix)
LEAF(hot_elsewhere, hot_elsewhere_mix)
#else
MIX(idle_mix)
MIX(hot_mix)
LEAF(a_idle, idle_mix)
LEAF(hot_leaf, hot_mix)
LEAF(z_idle, idle_mix)
CALLER(a_idle_caller, a_idle)
CALLER(hot_caller, hot_leaf)

KEEP void real(long n)
{
	while (n--)
		__asm__ volatile("nop; nop");
}

void real_alias(long n) __attribute__((alias("_Z4reall")));

static void (*volatile pointer)(long) = hot_leaf;

KEEP void by_pointer(long n)
{
	pointer(n);
	KEEP_FRAME();
}

int main(int argc, char **)
{
	long rounds = 200000 * argc;

	if (argc > 5) {
		a_idle_caller(rounds);
		z_idle(rounds);
	}
	for_cpu_seconds(0.2) {
		hot_caller(rounds);
		hot_elsewhere(rounds);
		by_pointer(rounds);
		real_alias(4 * rounds);
	}
}
#endif
