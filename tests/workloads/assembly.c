/*
 * assembly SECONDS FUNCTION...: spends SECONDS in each of the named functions of frames.S, in turn.
 * Link with that file and -rdynamic.
 */
#include <alloca.h>
#include <dlfcn.h>

#include "chain.h"

FRAME void callback(void)
{
	outer();
	KEEP_FRAME();
}

/* alloca makes this frame depend on the frame pointer, which the unwinder must have restored. */
static FRAME void drive(void (*function)(void), size_t size)
{
	char *bytes = alloca(size);

	function();
	__asm__ volatile("" : : "r"(bytes) : "memory");
}

int main(int argc, char **argv)
{
	for (int i = 2; i < argc; i++) {
		void (*function)(void) = dlsym(RTLD_DEFAULT, argv[i]);

		REQUIRE(function);
		for_cpu_seconds(number_argument(argc, argv, 1, 0))
			drive(function, 100);
	}
	return 0;
}
