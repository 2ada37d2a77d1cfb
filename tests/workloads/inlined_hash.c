/* inlined_hash SECONDS: a byte-wise multiplicative hash, unrolled, and two levels inside main. */
#include <stdint.h>

#include "workload.h"

static uint8_t text[4096];
static volatile uint64_t sink;

static inline __attribute__((always_inline)) uint64_t mix(uint64_t hash, uint8_t byte)
{
	return (hash ^ byte) * 0x100000001b3; /* the step */
}

static inline __attribute__((always_inline)) uint64_t hash_text(uint64_t hash)
{
#pragma GCC unroll 8
	for (size_t i = 0; i < sizeof(text); i++)
		hash = mix(hash, text[i]);
	return hash;
}

int main(int argc, char **argv)
{
	for (size_t i = 0; i < sizeof(text); i++)
		text[i] = i * argc;
	for_cpu_seconds(number_argument(argc, argv, 1, 0.2)) {
		for (int round = 0; round < 100; round++)
			sink = hash_text(sink);
	}
	return 0;
}
