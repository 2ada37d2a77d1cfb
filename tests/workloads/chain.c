/* chain [SECONDS]: spends that much CPU time in main;outer;inner;spin;mix. */
#include "chain.h"

int main(int argc, char **argv)
{
	for_cpu_seconds(number_argument(argc, argv, 1, 0.3))
		outer();
	return 0;
}
