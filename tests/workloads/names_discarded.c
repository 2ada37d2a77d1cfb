/* The chain, after 12 KB of code that --gc-sections discards. Its DWARF then lies over the rest. */
#include "chain.h"

#define TWICE(code) code code
#define TIMES_32(code) TWICE(TWICE(TWICE(TWICE(TWICE(code)))))

void discarded(void)
{
	TIMES_32(chain_sink = mix(chain_sink); __asm__ volatile(".skip 320");)
}

int main(void)
{
	outer();
	return 0;
}
