#include "analysis/report/system_calls.h"

#include "analysis/common/function_roles.h"
#include "base/memory.h"
#include "base/text.h"

/* Those that can cost much. A wrapper of any other is not recognised. */
static const char *const calls[] = {
	"accept",
	"accept4",
	"access",
	"bind",
	"bpf",
	"brk",
	"clock_gettime",
	"clock_nanosleep",
	"clone",
	"clone3",
	"close",
	"connect",
	"copy_file_range",
	"dup",
	"dup2",
	"dup3",
	"epoll_ctl",
	"epoll_pwait",
	"epoll_wait",
	"execve",
	"exit_group",
	"fallocate",
	"fcntl",
	"fdatasync",
	"flock",
	"fsync",
	"ftruncate",
	"futex",
	"getdents64",
	"getpid",
	"getppid",
	"getrandom",
	"getrusage",
	"getsockopt",
	"gettid",
	"getuid",
	"io_getevents",
	"io_submit",
	"io_uring_enter",
	"ioctl",
	"kill",
	"listen",
	"lseek",
	"madvise",
	"mkdir",
	"mlock",
	"mmap",
	"mprotect",
	"mremap",
	"msgrcv",
	"msgsnd",
	"msync",
	"munmap",
	"nanosleep",
	"newfstatat",
	"openat",
	"pipe2",
	"poll",
	"ppoll",
	"pread64",
	"preadv",
	"pselect6",
	"pwrite64",
	"pwritev",
	"read",
	"readlink",
	"readv",
	"recvfrom",
	"recvmmsg",
	"recvmsg",
	"rename",
	"rmdir",
	"sched_yield",
	"semtimedop",
	"sendfile64",
	"sendmmsg",
	"sendmsg",
	"sendto",
	"setsockopt",
	"shutdown",
	"socket",
	"splice",
	"statx",
	"sync",
	"tgkill",
	"unlink",
	"unlinkat",
	"vfork",
	"wait4",
	"waitid",
	"write",
	"writev",
};

/* Functions that are not named as their call is. */
static const char *const aliases[][2] = {
	{ "open", "openat" },	       { "open64", "openat" },
	{ "openat64", "openat" },      { "recv", "recvfrom" },
	{ "send", "sendto" },	       { "pread", "pread64" },
	{ "pwrite", "pwrite64" },      { "mmap64", "mmap" },
	{ "mmap_pgoff", "mmap" },      { "lseek64", "lseek" },
	{ "fcntl64", "fcntl" },	       { "fstatat", "newfstatat" },
	{ "fstatat64", "newfstatat" }, { "sendfile", "sendfile64" },
	{ "Fork", "clone" },	       { "lll_lock_wait", "futex" },
	{ "lll_lock_wake", "futex" },  { "futex_wait", "futex" },
	{ "futex_wake", "futex" },     { "futex_abstimed_wait_common", "futex" },
};

static const char *call_named(const char *name)
{
	const char *variant = strstr(name, "_nocancel");
	AUTO_FREE char *plain =
		xasprintf("%.*s", (int)(variant ? (size_t)(variant - name) : strlen(name)), name);

	for (size_t i = 0; i < ARRAY_SIZE(calls); i++) {
		if (!strcmp(plain, calls[i]))
			return calls[i];
	}
	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++) {
		if (!strcmp(plain, aliases[i][0]))
			return aliases[i][1];
	}
	return NULL;
}

static struct call_clue kernel_clue(const char *name)
{
	static const char *const entries[] = {
		"__x64_sys_", "__ia32_sys_", "__arm64_sys_", "__do_sys_", "__se_sys_", "sys_", NULL,
	};
	static const char *const workers[] = { "ksys_", "__sys_", "do_sys_", "do_", NULL };
	static const char *const passages[] = {
		"entry_SYSCALL", "do_syscall_",	   "x64_sys_call", "el0_svc",
		"do_el0_svc",	 "invoke_syscall", NULL,
	};
	const char *work = name_after_prefix(workers, name);

	return (struct call_clue){ name_after_prefix(entries, name), work ? call_named(work) : NULL,
				   name_after_prefix(passages, name) };
}

static struct call_clue user_clue(const char *name)
{
	static const char *const library_prefixes[] = { "libc_", "syscall.", "runtime.", NULL };
	const char *bare = name + strspn(name, "_");
	const char *call = call_named(name_after_prefix(library_prefixes, bare) ?: bare);

	return (struct call_clue){ NULL, call, !call && strcasestr(name, "syscall") };
}

struct call_clue call_clue_of(const char *name, bool in_kernel)
{
	return in_kernel ? kernel_clue(name) : user_clue(name);
}
