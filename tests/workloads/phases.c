/*
 * phases SECONDS HZ LOOPS: ten equal phases, locked to the clock so that they go round LOOPS times
 * in each period of a sampler at HZ.
 */
#include <stdint.h>

#include "workload.h"

static uint64_t period_ns, loops;

static inline unsigned int current_phase(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (now.tv_sec * 1000000000ULL + now.tv_nsec) * loops % period_ns * 10 / period_ns;
}

#define PHASE(n)                             \
	static FRAME void phase_##n(void)    \
	{                                    \
		while (current_phase() == n) \
			continue;            \
	}

PHASE(0)
PHASE(1)
PHASE(2)
PHASE(3)
PHASE(4)
PHASE(5)
PHASE(6)
PHASE(7)
PHASE(8)
PHASE(9)

int main(int argc, char **argv)
{
	void (*const phases[])(void) = { phase_0, phase_1, phase_2, phase_3, phase_4,
					 phase_5, phase_6, phase_7, phase_8, phase_9 };

	period_ns = 1e9 / number_argument(argc, argv, 2, 999);
	loops = number_argument(argc, argv, 3, 1);
	for_cpu_seconds(number_argument(argc, argv, 1, 1))
		for (int i = 0; i < 101; i++)
			phases[current_phase()]();
	return 0;
}
