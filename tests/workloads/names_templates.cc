// Spends 0.3 s of CPU time in main;shapes::Grid<int, 3>::fill<long>;shapes::step<long>.
#include "workload.h"

namespace shapes
{
static volatile long sink;

template <typename T> inline __attribute__((always_inline)) T step(T x)
{
	for (int i = 0; i < 100000; i++)
		x = (x ^ (x >> 7)) * 31 % 1000003;
	return x;
}

template <typename Cell, int Size> struct Grid {
	template <typename T> static FRAME void fill(T seed, const char *)
	{
		sink = step(seed);
	}
};
} // namespace shapes

int main()
{
	for_cpu_seconds(0.3)
		shapes::Grid<int, 3>::fill(shapes::sink + 1, "");
}
