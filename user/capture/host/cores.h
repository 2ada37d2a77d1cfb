/* Choosing CPUs for a command, and holding it to them. */
#pragma once

#include "base/vector.h"
#include "capture/host/cpus.h"

typedef VECTOR(unsigned int) cpu_order;

/* The CPUs that we may use: one of each core first, and only then their sibling threads. */
struct error *cores_list(cpu_order *order, size_t *core_count);

/* Holds a process, and those that it starts, to the first `count` of them. */
struct error *cores_pin(pid_t pid, const cpu_order *order, size_t count);
