/*
 * Names addresses in the running kernel, its modules and its BPF programs. The kernel is asked for
 * each one, which is far cheaper than having it print all of /proc/kallsyms.
 */
#pragma once

#include "binary/symbols/code_names.h"

/* Leaves a note if it cannot. */
struct code_names *kernel_names_resolve(const struct address_list *addresses);
