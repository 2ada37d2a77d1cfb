/* Spends nearly all its time switching between main and a Boost fiber. */
#include <boost/context/fiber.hpp>

#include "workload.h"

using boost::context::fiber;

static FRAME fiber bounce(fiber &&other)
{
	for (;;)
		other = std::move(other).resume();
}

int main()
{
	fiber other{ bounce };

	for_cpu_seconds(0.3) {
		for (int i = 0; i < 100000; i++)
			other = std::move(other).resume();
	}
	_Exit(0);
}
