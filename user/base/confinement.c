#include "base/confinement.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/files.h"
#include "base/text.h"

#define NOBODY 65534

#ifdef __x86_64__
#define OWN_AUDIT_ARCH AUDIT_ARCH_X86_64
#else
#define OWN_AUDIT_ARCH AUDIT_ARCH_AARCH64
#endif

void confine_resources(uint64_t memory)
{
	AUTO_CLOSE int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
	AUTO_CLOSE int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	AUTO_FREE char *status = file_read_text("/proc/self/status");
	rlim_t limit = (text_number_after(status, "\nVmData:") << 10) + memory;

	dprintf(score, "1000");
	dup2(null, STDOUT_FILENO);
	dup2(null, STDERR_FILENO);
	signal(SIGINT, SIG_IGN);
	signal(SIGSEGV, SIG_DFL);
	signal(SIGBUS, SIG_DFL);
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	setrlimit(RLIMIT_DATA, &(struct rlimit){ limit, limit });
}

void confine_descriptors(const int *kept, size_t count)
{
	for (unsigned int first = STDERR_FILENO + 1, next = 0; next != ~0U; first = next + 1) {
		next = ~0U;
		for (size_t i = 0; i < count; i++)
			next = (unsigned int)kept[i] >= first ? MIN(next, (unsigned int)kept[i]) :
								next;
		if (next > first)
			close_range(first, next - 1, 0);
	}
}

void confine_mappings(void)
{
	AUTO_FREE char *maps = file_read_text("/proc/self/maps");

	for (char *rest = maps, *line; (line = strsep(&rest, "\n"));) {
		char *after;
		uintptr_t start = strtoul(line, &after, 16);
		uintptr_t end = *after ? strtoul(after + 1, &after, 16) : 0;

		if (text_starts_with(after, " rw-s") || strstr(after, " anon_inode:"))
			munmap((void *)start, end - start);
	}
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define SKIP_UNLESS(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, count)
#define PERMIT BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM)
#define PERMIT_CALL(name) SKIP_UNLESS(SYS_##name, 1), PERMIT

/* Files may be opened for reading, since a decoder is a library that is loaded on demand. */
static bool filter_system_calls(void)
{
	static struct sock_filter filter[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OWN_AUDIT_ARCH, 1, 0),
		REFUSE,
		LOAD(nr),
		PERMIT_CALL(read),
		PERMIT_CALL(pread64),
		PERMIT_CALL(write),
		PERMIT_CALL(lseek),
		PERMIT_CALL(fstat),
		PERMIT_CALL(newfstatat),
		PERMIT_CALL(close),
		PERMIT_CALL(brk),
		PERMIT_CALL(mmap),
		PERMIT_CALL(mremap),
		PERMIT_CALL(mprotect),
		PERMIT_CALL(munmap),
		PERMIT_CALL(getrandom),
		PERMIT_CALL(clock_gettime),
		PERMIT_CALL(sysinfo), /* for qsort() */
		PERMIT_CALL(futex),
		PERMIT_CALL(rt_sigprocmask),
		PERMIT_CALL(sigaltstack), /* for ASan */
		PERMIT_CALL(exit_group),
		SKIP_UNLESS(SYS_openat, 3),
		LOAD(args[2]),
		SKIP_UNLESS(O_RDONLY | O_CLOEXEC, 1),
		PERMIT,
		REFUSE,
	};

	return !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	       !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		      &(struct sock_fprog){ ARRAY_SIZE(filter), filter });
}

bool confine_privileges(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {};

	/* Without CAP_SETUID and CAP_SETGID we stay who we are, and the rest must do. */
	if (!setgroups(0, NULL) && !setresgid(NOBODY, NOBODY, NOBODY))
		(void)!setresuid(NOBODY, NOBODY, NOBODY);
	close(STDIN_FILENO);
	/* A change of user resets the signal. */
	return !syscall(SYS_capset, &header, none) && !prctl(PR_SET_DUMPABLE, 0) &&
	       !prctl(PR_SET_PDEATHSIG, SIGKILL) && filter_system_calls();
}
