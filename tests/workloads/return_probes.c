/* Sets return probes on functions of its own, for this process alone, and works under them. */
#include <linux/perf_event.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "chain.h"

extern const char __executable_start[];

static FRAME void brief(void)
{
	spin(1);
	KEEP_FRAME();
}

static FRAME void by_tail_call(void)
{
	outer();
}

static FRAME void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		by_tail_call();
	KEEP_FRAME();
}

/* Most of this time is spent in the probes themselves. */
static FRAME void call_often(void)
{
	for (int i = 0; i < 200; i++)
		brief();
}

/* Code is as far into the file as it is from the program's start. */
static int probe(void *function)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.config = 1, /* on return */
					.uprobe_path = (uintptr_t) "/proc/self/exe",
					.probe_offset = (char *)function - __executable_start };
	FILE *type = fopen("/sys/bus/event_source/devices/uprobe/type", "r");

	REQUIRE(type && fscanf(type, "%u", &attr.type) == 1);

	int fd = syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0);

	REQUIRE(fd >= 0);
	return fd;
}

int main(int argc, char **argv)
{
	const int probes[] = { probe(brief), probe(by_tail_call), probe(outer), probe(recurse) };
	uint64_t hits;

	for_cpu_seconds(number_argument(argc, argv, 1, 0.3)) {
		recurse(2);
		call_often();
	}
	for (int i = 0; i < 4; i++)
		REQUIRE(read(probes[i], &hits, sizeof(hits)) == sizeof(hits) && hits);
}
