/* callers SECONDS: three callers share one leaf's time 50/30/20. */
#include "chain.h"

static FRAME void fifty(void)
{
	spin(50000);
	KEEP_FRAME();
}

static FRAME void thirty(void)
{
	spin(30000);
	KEEP_FRAME();
}

static FRAME void twenty(void)
{
	spin(20000);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	for_cpu_seconds(number_argument(argc, argv, 1, 1)) {
		fifty();
		thirty();
		twenty();
	}
	return 0;
}
