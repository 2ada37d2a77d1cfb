/*
 * Which system call a stack is in. The kernel's entry function says so, but one that ends in a tail
 * call leaves no frame, and the way in and out is shared by all calls. Then the neighbours tell.
 */
#pragma once

#include <stdbool.h>

/* What one function's name tells. The strings are static, or part of that name. */
struct call_clue {
	const char *certain; /* "read" for the kernel's __x64_sys_read */
	const char *likely;  /* "read" for ksys_read, or for the C library's __libc_read */
	bool is_passage;     /* every call goes through it, as through do_syscall_64 or syscall */
};

struct call_clue call_clue_of(const char *name, bool in_kernel);
