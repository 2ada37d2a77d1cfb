/* Stacks that trip unwinders, as a compiler makes them. Build with -fno-builtin. */
#include <alloca.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "chain.h"
#include "scenario.h"

static FRAME int compare(const void *a, const void *b)
{
	outer();
	return *(const int *)a - *(const int *)b;
}

SCENARIO(sorting)
{
	for_cpu_seconds(seconds) {
		int numbers[] = { 5, 2, 7, 0, 3, 6, 1, 4 };

		qsort(numbers, 8, sizeof(numbers[0]), compare);
	}
}

static FRAME uint64_t frameless(uint64_t x)
{
	/* A division is slow enough to be sampled. */
	return UINT64_MAX / (x | 1) + 1;
}

/* Holds so many values across calls that it is mostly prologue and epilogue. */
static FRAME uint64_t pushy(uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t e, uint64_t f)
{
	return (((((frameless(a) ^ a) + b) ^ c) + d) ^ e) + f;
}

SCENARIO(short_calls)
{
	for_cpu_seconds(seconds)
		for (int i = 0; i < 100000; i++)
			chain_sink = pushy(i, 1, 2, 3, 4, 5);
}

/* A stub is so quick that some CPUs never take an interrupt in it, unless it faults. */
static inline void evict_stub(void)
{
#ifdef __x86_64__
	uintptr_t stub;

	__asm__("lea labs@PLT(%%rip), %0" : "=r"(stub));
	madvise((void *)(stub & -4096UL), 4096, MADV_DONTNEED);
#endif
}

__attribute__((aligned(4096))) SCENARIO(library_calls)
{
	for_cpu_seconds(seconds) {
		for (int i = 0; i < 10000; i++) {
			if (i % 8 == 0)
				evict_stub();
			chain_sink = labs(i) + (strcmp(arguments[-1], "") != 0);
		}
	}
}

/* Aligned, so that a linker that puts stubs after the code keeps them off the caller's page. */
__attribute__((aligned(4096))) SCENARIO(clock_reads)
{
	for_cpu_seconds(seconds)
		for (int i = 0; i < 10000; i++)
			chain_sink = clock_seconds(CLOCK_MONOTONIC) + time(NULL);
}

SCENARIO(system_calls)
{
	static char buffer[1 << 20];
	int zeros = open("/dev/zero", O_RDONLY);

	for_cpu_seconds(seconds)
		REQUIRE(read(zeros, buffer, sizeof(buffer)) > 0);
}

static volatile sig_atomic_t handled;

static FRAME void handler(__attribute__((unused)) int number)
{
	for (int i = 0; i < 20; i++)
		outer();
	handled = 1;
}

static FRAME void first_handler(__attribute__((unused)) int number)
{
	raise(SIGUSR1);
	KEEP_FRAME();
}

/* Has no frame and makes no call, so only the signal frame can lead back to it. */
static FRAME void interrupted(void)
{
	while (!handled)
		continue;
}

static void handle(int number, void (*function)(int), int flags)
{
	struct sigaction action = { .sa_handler = function, .sa_flags = flags };

	REQUIRE(!sigaction(number, &action, NULL));
}

static FRAME void take_alarms(double seconds)
{
	for_cpu_seconds(seconds) {
		handled = 0;
		ualarm(500, 0);
		interrupted();
	}
}

SCENARIO(signals)
{
	handle(SIGALRM, handler, 0);
	take_alarms(seconds);
	KEEP_FRAME();
}

SCENARIO(nested_signals)
{
	handle(SIGALRM, first_handler, 0);
	handle(SIGUSR1, handler, 0);
	take_alarms(seconds);
	KEEP_FRAME();
}

SCENARIO(alternate_stack)
{
	static char memory[1 << 16];
	stack_t stack = { .ss_sp = memory, .ss_size = sizeof(memory) };

	REQUIRE(!sigaltstack(&stack, NULL));
	handle(SIGALRM, handler, SA_ONSTACK);
	take_alarms(seconds);
	KEEP_FRAME();
}

static double bottom_seconds;

static FRAME void bottom(void)
{
	for_cpu_seconds(bottom_seconds)
		outer();
}

static FRAME void recurse(int depth)
{
	if (depth > 1)
		recurse(depth - 1);
	else
		bottom();
	KEEP_FRAME();
}

/* Takes the depth. */
SCENARIO(recursion)
{
	bottom_seconds = seconds;
	recurse(atoi(arguments[0]));
	KEEP_FRAME();
}

#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static FRAME void variable_frame(size_t size)
{
	char *bytes = alloca(size);

	ESCAPE(bytes);
	outer();
	ESCAPE(bytes);
}

/* With alloca and an over-aligned local, gcc finds the CFA through a pointer saved in the frame. */
static FRAME void realigned_frame(size_t size)
{
	char aligned[64] __attribute__((aligned(64)));
	char *bytes = alloca(size);

	ESCAPE(aligned);
	variable_frame(size);
	ESCAPE(bytes);
}

SCENARIO(realignment)
{
	size_t size = 0;

	for_cpu_seconds(seconds)
		realigned_frame(size++ % 500 + 1);
}

/* Most of the frame's pages are never touched, so they are not even mapped. */
static FRAME void huge_frame(void)
{
	char bytes[1 << 20];

	ESCAPE(bytes);
	outer();
	ESCAPE(bytes);
}

SCENARIO(huge_frames)
{
	for_cpu_seconds(seconds)
		huge_frame();
}

static FRAME __attribute__((noreturn)) void never_returns(double seconds)
{
	for_cpu_seconds(seconds)
		outer();
	_exit(0);
}

/* The call is the last instruction, so its return address lies outside the function. */
SCENARIO(last_call)
{
	never_returns(seconds);
}

int main(int argc, char **argv)
{
	static const struct scenario scenarios[] = {
		{ "sorting", sorting },
		{ "short_calls", short_calls },
		{ "library_calls", library_calls },
		{ "clock_reads", clock_reads },
		{ "system_calls", system_calls },
		{ "signals", signals },
		{ "nested_signals", nested_signals },
		{ "alternate_stack", alternate_stack },
		{ "recursion", recursion },
		{ "realignment", realignment },
		{ "huge_frames", huge_frames },
		{ "last_call", last_call },
		{},
	};

	scenario_find(scenarios, argc, argv)->run(number_argument(argc, argv, 2, 0), argv + 3);
	return 0;
}
