/* The running kernel's symbols, with those of its modules and BPF programs. */
#pragma once

#include "binary/code_names.h"

/* Names addresses from a file in the form of /proc/kallsyms, or leaves a note on why not. */
struct code_names *kallsyms_resolve(const char *path, const struct address_list *addresses);

struct kernel_range {
	uint64_t start;
	uint64_t size;
};

/* Where the scheduler's own code is. Empty if the file does not tell. */
struct kernel_range kallsyms_scheduler_text(const char *path);

/* Whether the file can be read, and does not hide its addresses from us. */
bool kallsyms_shows_addresses(const char *path);
