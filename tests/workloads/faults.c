/*
 * faults PAGES: five tasks each take that many page faults, once stdin closes. They are the main
 * thread, a thread and a child that were there before, and a thread and a child that come after.
 */
#include <pthread.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

static void *take_faults(void *count)
{
	size_t page = getpagesize(), size = *(size_t *)count * page;
	char byte, *memory;

	REQUIRE(read(STDIN_FILENO, &byte, 1) == 0);
	memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	REQUIRE(memory != MAP_FAILED);
	madvise(memory, size, MADV_NOHUGEPAGE);
	for (size_t offset = 0; offset < size; offset += page)
		memory[offset] = 1;
	munmap(memory, size);
	return NULL;
}

static pthread_t start_child_and_thread(size_t *count)
{
	pid_t child = fork();
	pthread_t thread;

	REQUIRE(child >= 0);
	if (!child) {
		take_faults(count);
		_exit(0);
	}
	REQUIRE(!pthread_create(&thread, NULL, take_faults, count));
	return thread;
}

int main(int argc, char **argv)
{
	size_t count = (size_t)number_argument(argc, argv, 1, 1000);
	pthread_t early = start_child_and_thread(&count);

	take_faults(&count);
	pthread_join(early, NULL);
	pthread_join(start_child_and_thread(&count), NULL);
	while (wait(NULL) > 0)
		continue;
	return 0;
}
