#include "binary/symbols/signatures.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/memory.h"
#include "base/text.h"
#include "binary/symbols/demangle.h"

#define DEADLINE_SECONDS 2

static _Noreturn void write_signatures(const char *const *symbols, size_t count, int fd)
{
	close(STDERR_FILENO);
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	signal(SIGALRM, SIG_DFL);
	alarm(DEADLINE_SECONDS);
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *signature = demangle_with_parameters(symbols[i]);

		text_make_printable(signature);
		if (dprintf(fd, "%s\n", signature) < 0)
			_exit(EXIT_FAILURE);
	}
	_exit(EXIT_SUCCESS);
}

char *signatures_of(const char *const *symbols, size_t count)
{
	AUTO_CLOSE int fd = memfd_create("signatures", MFD_CLOEXEC);
	pid_t pid = fd < 0 ? -1 : fork();
	int status;

	if (!pid)
		write_signatures(symbols, count, fd);
	if (pid < 0 || TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || status)
		return NULL;

	off_t size = MAX(lseek(fd, 0, SEEK_END), 0);
	AUTO_FREE char *text = xcalloc(size + 1, 1);

	return pread(fd, text, size, 0) == size ? TAKE(text) : NULL;
}
