/* threaded_chain [SECONDS]: a second thread spends that much CPU time in in_thread;outer;inner. */
#include <pthread.h>

#include "chain.h"

static void *in_thread(void *seconds)
{
	for_cpu_seconds(*(double *)seconds)
		outer();
	return NULL;
}

int main(int argc, char **argv)
{
	double seconds = number_argument(argc, argv, 1, 0.3);
	pthread_t thread;

	return pthread_create(&thread, NULL, in_thread, &seconds) || pthread_join(thread, NULL);
}
