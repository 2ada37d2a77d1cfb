/* Plans and runs transforms of a power of two, a composite size and a prime. */
#include <fftw3.h>

#include "../workload.h"

#define SECONDS_EACH 0.4

static fftw_complex in[4096], out[4096];

static FRAME void work(int size)
{
	fftw_plan plan = fftw_plan_dft_1d(size, in, out, FFTW_FORWARD, FFTW_MEASURE);

	for_cpu_seconds(SECONDS_EACH)
		fftw_execute(plan);
	fftw_destroy_plan(plan);
}

int main(void)
{
	work(4096);
	work(3000);
	work(4093);
	return 0;
}
