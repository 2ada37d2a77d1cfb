/*
 * Spends 0.2 s in main;compare;strcmp@plt. Some CPUs hardly ever take an interrupt at a stub's one
 * jump, so the stub is made to jump to itself.
 */
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "../workload.h"

#define JUMP_BYTES 6

static const char *volatile empty = "";

static void leave(int number)
{
	(void)number;
	_exit(0);
}

static FRAME int compare(void)
{
	return strcmp(empty, empty) == 0;
}

int main(void)
{
	char *stub;
	int32_t to_slot;

	__asm__("lea strcmp@PLT(%%rip), %0" : "=r"(stub));
	REQUIRE(!memcmp(stub, "\xff\x25", 2));
	memcpy(&to_slot, stub + 2, sizeof(to_slot));
	*(char *volatile *)(stub + JUMP_BYTES + to_slot) = stub;
	signal(SIGPROF, leave);
	setitimer(ITIMER_PROF, &(struct itimerval){ .it_value.tv_usec = 200000 }, NULL);
	return compare() + 1;
}
