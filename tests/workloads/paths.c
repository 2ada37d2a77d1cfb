/* paths SECONDS: shares that time equally among the 32,768 paths of 15 turns, left or right. */
#include "turns.h"

static double seconds_per_path;

static FRAME void arrive(void)
{
	for_cpu_seconds(seconds_per_path)
		spin(1000);
}

int main(int argc, char **argv)
{
	seconds_per_path = number_argument(argc, argv, 1, 1) / (1 << TURNS);
	for (unsigned int path = 0; path < 1 << TURNS; path++)
		turn(path, TURNS);
	return 0;
}
