/*
 * Tells which system call a stack is in. The kernel's entry function names it, but one that ends in
 * a tail call leaves no frame, and the entry and exit code is shared by all calls. In those cases
 * the function below the dispatcher, or the wrapper in user space, gives a likely name.
 */
#pragma once

#include <stdbool.h>

/* What one function's name tells. The strings are static, or part of that name. */
struct call_clue {
	const char *certain; /* "read" for the kernel's __x64_sys_read */
	const char *likely;  /* "read" for ksys_read, or for the C library's __libc_read */
	bool is_dispatcher;  /* all calls go through it, as with do_syscall_64 or syscall */
};

struct call_clue call_clue_of(const char *name, bool in_kernel);
