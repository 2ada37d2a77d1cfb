/* The chain, after 32 KB of code that --gc-sections discards. Its DWARF then lies over the rest. */
#include "chain.h"

#define TWICE(code) code code
#define TIMES_32(code) TWICE(TWICE(TWICE(TWICE(TWICE(code)))))

void discarded(void)
{
	TIMES_32(TIMES_32(chain_sink = mix(chain_sink);))
}

int main(void)
{
	outer();
	return 0;
}
