/* For stripping: `exported` calls two static functions that lie right after it. */
#include "chain.h"

static void first_hidden(void);
static void second_hidden(void);

FRAME void exported(void)
{
	first_hidden();
	second_hidden();
	KEEP_FRAME();
}

static FRAME void first_hidden(void)
{
	for (int i = 0; i < 100000; i++)
		chain_sink = mix(chain_sink);
}

static FRAME void second_hidden(void)
{
	for (int i = 0; i < 100000; i++)
		chain_sink = mix(chain_sink + i);
}

int main(void)
{
	for_cpu_seconds(0.3)
		exported();
	return 0;
}
