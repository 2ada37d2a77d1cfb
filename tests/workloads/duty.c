/*
 * duty PERCENT BURST_MS SECONDS EVENT KERNEL: is busy for that share of the time, in bursts of
 * about that length, for that much CPU time. Prints its own count of the generic hardware event
 * with that number, with or without the kernel's part.
 */
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

static FRAME void burst(double seconds)
{
	for (double end = clock_seconds(CLOCK_MONOTONIC) + seconds;
	     clock_seconds(CLOCK_MONOTONIC) < end;) {
		for (int i = 0; i < 1000; i++)
			__asm__ volatile("");
	}
}

int main(int argc, char **argv)
{
	double rest = 100 / number_argument(argc, argv, 1, 100) - 1;
	double mean = number_argument(argc, argv, 2, 1) / 1000;
	struct perf_event_attr attr = { .size = sizeof(attr),
					.config = (int)number_argument(argc, argv, 4, 0),
					.exclude_kernel = !number_argument(argc, argv, 5, 0) };
	int fd = (int)syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);
	uint64_t count;

	REQUIRE(fd >= 0);
	for_cpu_seconds(number_argument(argc, argv, 3, 1)) {
		double seconds = mean * (0.5 + drand48());

		burst(seconds);
		if (rest > 0)
			usleep((useconds_t)(seconds * rest * 1e6));
	}
	REQUIRE(read(fd, &count, sizeof(count)) == sizeof(count));
	printf("%lu\n", count);
	return 0;
}
