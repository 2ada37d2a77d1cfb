/*
 * To preload. Prints "period on CPU N" for each PERF_EVENT_IOC_PERIOD. With REFUSE_PERIODS set,
 * each of them fails.
 */
#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define MOST_DESCRIPTORS 4096
#define REAL(name) ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))

static int cpu_of[MOST_DESCRIPTORS];

long syscall(long sysno, ...)
{
	long words[6];
	va_list arguments;

	va_start(arguments, sysno);
	for (int i = 0; i < 6; i++)
		words[i] = va_arg(arguments, long);
	va_end(arguments);

	long fd = REAL(syscall)(sysno, words[0], words[1], words[2], words[3], words[4], words[5]);

	if (sysno == SYS_perf_event_open && fd >= 0)
		cpu_of[fd % MOST_DESCRIPTORS] = (int)words[2];
	return fd;
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list arguments;

	va_start(arguments, request);

	void *argument = va_arg(arguments, void *);

	va_end(arguments);
	if (request == PERF_EVENT_IOC_PERIOD) {
		dprintf(STDERR_FILENO, "period on CPU %d\n", cpu_of[fd % MOST_DESCRIPTORS]);
		if (getenv("REFUSE_PERIODS")) {
			errno = EINVAL;
			return -1;
		}
	}
	return REAL(ioctl)(fd, request, argument);
}
