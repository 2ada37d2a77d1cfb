// Never run: GCC inlines everything in main, and gives none of it a linkage name.
namespace app
{
static volatile long sink;

namespace
{
struct Mixer {
	void run(long x) const
	{
		sink = x * 31;
	}
};
} // namespace

static void scramble(long x)
{
	sink = x ^ (x >> 7);
}

static void work()
{
	auto step = [](long x) {
		Mixer().run(x);
		scramble(x);
	};

	auto up = [] { sink = sink + 3; };
	auto down = [] { sink = sink - 5; };

	step(sink);
	up();
	down();
}
} // namespace app

int main()
{
	app::work();
}
