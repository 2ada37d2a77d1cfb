/* Sets of CPUs. */
#pragma once

#include <stdint.h>

#include "base/error.h"

#define CPU_LIMIT 8192

struct cpu_list {
	uint64_t bits[CPU_LIMIT / 64];
};

/* Reads the kernel's spelling, as in "0-3,8". */
bool cpu_list_parse(const char *text, struct cpu_list *cpus);
struct error *cpu_list_online(struct cpu_list *cpus);
/* One more than the highest number that a CPU of this machine can ever have. */
struct error *cpu_count_possible(uint32_t *count);

static inline bool cpu_list_has(const struct cpu_list *cpus, unsigned int cpu)
{
	return cpus->bits[cpu / 64] >> cpu % 64 & 1;
}

static inline void cpu_list_add(struct cpu_list *cpus, unsigned int cpu)
{
	cpus->bits[cpu / 64] |= 1ULL << cpu % 64;
}

#define cpu_list_for_each(cpu, cpus)                           \
	for (unsigned int cpu = 0; (cpu) < CPU_LIMIT; (cpu)++) \
		if (cpu_list_has(cpus, cpu))
