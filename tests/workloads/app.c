/* app [SECONDS]: the manual's program, which parses for that much CPU time, between naps. */
#include <unistd.h>

#include "workload.h"

static FRAME void parse(void)
{
	for (volatile int i = 0; i < 200000; i++)
		;
}

int main(int argc, char **argv)
{
	for_cpu_seconds(argc > 1 ? strtod(argv[1], NULL) : 0.04) {
		for_cpu_seconds(0.005)
			parse();
		usleep(5000);
	}
	return 0;
}
