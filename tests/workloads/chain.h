/* outer -> inner -> spin, with mix inlined in spin. One call of outer takes about 1 ms. */
#pragma once

#include <stdint.h>

#include "workload.h"

static volatile uint64_t chain_sink;

static inline __attribute__((always_inline)) uint64_t mix(uint64_t x)
{
	x = (x ^ (x >> 29)) * 0x9e3779b97f4a7c15;
	x = (x ^ (x >> 31)) * 0xd1342543de82ef95;
	x = (x ^ (x >> 27)) * 0x2545f4914f6cdd1d;
	return x;
}

static FRAME void spin(unsigned int rounds)
{
	uint64_t x = chain_sink | 1;

	while (rounds--)
		x = mix(x);
	chain_sink = x;
}

static FRAME void inner(void)
{
	spin(200000);
	KEEP_FRAME();
}

static FRAME void outer(void)
{
	inner();
	KEEP_FRAME();
}
