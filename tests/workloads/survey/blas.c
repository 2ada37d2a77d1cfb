/* OpenBLAS's kernels for vectors and matrices, in equal shares of CPU time. */
#include <cblas.h>

#include "../workload.h"

#define SECONDS_EACH 0.25
#define N 256
#define PRODUCT CblasRowMajor, CblasNoTrans, CblasNoTrans, N, N, N

static double a[2 * N * N], b[2 * N * N], c[2 * N * N], one[2] = { 1, 0 };
static float x[N * N], y[N * N], z[N * N];

static FRAME void work(void)
{
	for_cpu_seconds(SECONDS_EACH)
		cblas_dgemm(PRODUCT, 1, a, N, b, N, 1, c, N);
	for_cpu_seconds(SECONDS_EACH)
		cblas_sgemm(PRODUCT, 1, x, N, y, N, 1, z, N);
	for_cpu_seconds(SECONDS_EACH)
		cblas_zgemm(PRODUCT, one, a, N, b, N, one, c, N);
	for_cpu_seconds(SECONDS_EACH)
		cblas_dtrsm(CblasRowMajor, CblasLeft, CblasUpper, CblasNoTrans, CblasUnit, N, N, 1,
			    a, N, b, N);
	for_cpu_seconds(SECONDS_EACH)
		cblas_dgemv(CblasRowMajor, CblasNoTrans, N, N, 1, a, N, b, 1, 1, c, 1);
	for_cpu_seconds(SECONDS_EACH)
		c[0] = cblas_dnrm2(N * N, a, 1) + cblas_ddot(N * N, a, 1, b, 1);
}

int main(void)
{
	work();
	return 0;
}
