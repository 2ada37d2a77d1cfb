/* For each line of input, does the same work 23 frames deep, and prints how long it took. */
#include "turns.h"

static FRAME void arrive(void)
{
	for (int i = 0; i < 100; i++)
		outer();
}

int main(void)
{
	while (getchar() == '\n') {
		double began = clock_seconds(CLOCK_MONOTONIC);

		turn(0, TURNS);
		printf("%.9f\n", clock_seconds(CLOCK_MONOTONIC) - began);
		fflush(stdout);
	}
	return 0;
}
