/*
 * steady_faults ROUNDS: takes page faults in a pattern that repeats exactly. In each round of 40,
 * `rare` takes 2, between long computations, and `common` takes the rest in one burst.
 */
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

#define ROUND_PAGES 40
#define RARE_PAGES 2

static size_t page;

static FRAME void common(volatile char *memory)
{
	for (size_t i = RARE_PAGES; i < ROUND_PAGES; i++)
		memory[i * page] = 1;
}

static FRAME void rare(volatile char *memory)
{
	for (size_t i = 0; i < RARE_PAGES; i++) {
		memory[i * page] = 1;
		for (int turn = 0; turn < 10000; turn++)
			__asm__ volatile("");
	}
}

int main(int argc, char **argv)
{
	page = getpagesize();

	char *memory = mmap(NULL, ROUND_PAGES * page, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	REQUIRE(memory != MAP_FAILED);
	for (long rounds = (long)number_argument(argc, argv, 1, 1000); rounds > 0; rounds--) {
		rare(memory);
		common(memory);
		REQUIRE(!madvise(memory, ROUND_PAGES * page, MADV_DONTNEED));
	}
	return 0;
}
