/* Says why the kernel refused a BPF or perf call, and what to do about it. */
#pragma once

#include "base/error.h"

/* `action` completes "cannot ...". Reads errno. */
struct error *kernel_error_explain(const char *action) MAKES_ERROR;

/* Whether an errno is for want of privilege. */
bool is_permission_error(int failure);
