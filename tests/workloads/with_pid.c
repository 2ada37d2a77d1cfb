/* with_pid PID COMMAND...: runs COMMAND under that process ID, which must be free. */
#include <linux/sched.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "workload.h"

int main(int argc, char **argv)
{
	pid_t pid = number_argument(argc, argv, 1, 0);
	struct clone_args how = { .exit_signal = SIGCHLD,
				  .set_tid = (uintptr_t)&pid,
				  .set_tid_size = 1 };
	long child;
	int status;

	REQUIRE(argc > 2);
	REQUIRE((child = syscall(SYS_clone3, &how, sizeof(how))) >= 0);
	if (!child)
		REQUIRE(!execv(argv[2], argv + 2));
	REQUIRE(waitpid(pid, &status, 0) == pid);
	return status != 0;
}
