/* paths SECONDS: shares that time equally among the 32,768 paths of 15 turns, left or right. */
#include "chain.h"

enum {
	TURNS = 15
};

static double seconds_per_path;

static void left(unsigned int path, int turns);
static void right(unsigned int path, int turns);

static FRAME void arrive(void)
{
	for_cpu_seconds(seconds_per_path)
		spin(1000);
}

static inline __attribute__((always_inline)) void turn(unsigned int path, int turns)
{
	if (!turns)
		arrive();
	else if (path & 1)
		left(path >> 1, turns - 1);
	else
		right(path >> 1, turns - 1);
	KEEP_FRAME();
}

static FRAME void left(unsigned int path, int turns)
{
	turn(path, turns);
}

static FRAME void right(unsigned int path, int turns)
{
	turn(path, turns);
}

int main(int argc, char **argv)
{
	seconds_per_path = number_argument(argc, argv, 1, 1) / (1 << TURNS);
	for (unsigned int path = 0; path < 1 << TURNS; path++)
		turn(path, TURNS);
	return 0;
}
