/* Says why the kernel refused a BPF or perf call, and what to do about it. */
#pragma once

#include "base/error.h"

/* `action` completes "cannot ...". Reads errno. */
struct error *refusal_explain(const char *action) MAKES_ERROR;

/* Whether an errno is for want of privilege. */
bool refusal_is_denial(int failure);
