/* Chooses CPUs for a command, and sets its affinity. */
#pragma once

#include "base/vector.h"
#include "capture/host/cpus.h"

typedef VECTOR(unsigned int) cpu_order;

/* The CPUs that we may use: one of each core first, and only then their sibling threads. */
struct error *cores_list(cpu_order *order, size_t *core_count);

/* Pins a process, and the children that it then starts, to the first `count` CPUs of `order`. */
struct error *cores_pin(pid_t pid, const cpu_order *order, size_t count);
