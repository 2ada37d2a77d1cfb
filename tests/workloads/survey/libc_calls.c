/* libc_calls [SECONDS [thread]]: spends that much CPU time in the C library, under `work`. */
#include <pthread.h>
#include <string.h>

#include "../workload.h"

#define COUNT 300

static int by_text(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

static FRAME void sort_numbers(void)
{
	char *texts[COUNT], text[32];

	for (int i = 0; i < COUNT; i++) {
		snprintf(text, sizeof(text), "%g", (i * 7919 % COUNT) / 7.0);
		texts[i] = strdup(text);
	}
	qsort(texts, COUNT, sizeof(*texts), by_text);
	for (int i = 0; i < COUNT; i++) {
		REQUIRE(strtod(texts[i], NULL) >= 0);
		free(texts[i]);
	}
}

static FRAME void *work(void *seconds)
{
	for_cpu_seconds(*(double *)seconds)
		sort_numbers();
	return NULL;
}

int main(int argc, char **argv)
{
	double seconds = number_argument(argc, argv, 1, 1.5);
	pthread_t thread;

	if (argc > 2)
		REQUIRE(!pthread_create(&thread, NULL, work, &seconds) &&
			!pthread_join(thread, NULL));
	else
		work(&seconds);
	return 0;
}
