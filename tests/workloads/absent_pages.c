/*
 * A library to preload, which keeps taking a program's data out of its page tables, as swapping,
 * compaction and NUMA balancing do. BPF cannot read such a page, while the program and the loader
 * fault it back in.
 *
 * After a first SIGRTMAX - 3, the main thread stops every few milliseconds. It moves its private
 * memory into shared files, where a page keeps its contents when it is dropped. It then brings all
 * of them back, and drops the next seventh of each mapping. No other thread may write to memory
 * meanwhile.
 */
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "workload.h"

#define SIGNAL (SIGRTMAX - 3) /* which no runtime uses */
#define FILE_NAME "absent_pages"
#define PAGE_BYTES 4096UL
#define STACK_BYTES (8UL << 20)
#define PARTS 7
#define PAUSE_NS 3000000
/* A mapping may grow by mremap(). */
#define FILE_BYTES (1L << 30)

static timer_t timer;
static size_t rounds;

static void share(char *start, size_t size)
{
	int fd = memfd_create(FILE_NAME, 0);

	REQUIRE(!ftruncate(fd, FILE_BYTES) && write(fd, start, size) == (ssize_t)size);
	REQUIRE(mmap(start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, fd, 0) == start);
	close(fd);
}

static void drop_part(char *start, size_t size)
{
	size_t pages = size / PAGE_BYTES, part = rounds % PARTS;
	size_t first = pages * part / PARTS, end = pages * (part + 1) / PARTS;

	REQUIRE(!madvise(start, size, MADV_POPULATE_READ));
	REQUIRE(!madvise(start + first * PAGE_BYTES, (end - first) * PAGE_BYTES, MADV_DONTNEED));
}

/* Takes a line of /proc/self/maps. Stacks are left alone. */
static void visit(char *line)
{
	char *rest, *start = (char *)strtoul(line, &rest, 16);
	size_t size = (char *)strtoul(rest + 1, &rest, 16) - start;

	if (!strncmp(rest, " rw-s", 5) && strstr(rest, FILE_NAME))
		drop_part(start, size);
	else if (!strncmp(rest, " rw-p", 5) && !strchr(rest, '/') && !strstr(rest, "[stack]") &&
		 size < STACK_BYTES)
		share(start, size);
}

static void on_signal(int number)
{
	static char maps[1 << 20];
	int fd = open("/proc/self/maps", O_RDONLY);
	size_t size = 0;
	char *rest;

	for (ssize_t got; (got = read(fd, maps + size, sizeof(maps) - 1 - size)) > 0;)
		size += got;
	close(fd);
	maps[size] = '\0';
	for (char *line = strtok_r(maps, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
		visit(line);
	rounds++;
	timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = PAUSE_NS }, NULL);
}

__attribute__((constructor)) static void begin(void)
{
	struct sigevent event = { .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGNAL };
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART };

	event._sigev_un._tid = gettid();
	REQUIRE(!timer_create(CLOCK_MONOTONIC, &event, &timer) &&
		!sigaction(SIGNAL, &action, NULL));
}
