/* What a function is for, as far as its name tells. */
#pragma once

#include <stdbool.h>

bool name_is_allocator(const char *name);

/* Goes by whole words, so that clock_gettime and read_block are not locks. */
bool name_is_lock(const char *name);

/* "read" for the kernel's __x64_sys_read, and NULL for what is not a system call's entry. */
const char *name_of_system_call(const char *kernel_name);
