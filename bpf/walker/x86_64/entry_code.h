/*
 * The kernel saves a task's user registers at the top of its kernel stack, a few instructions after
 * it is entered. An NMI can come before that, and then finds those of an earlier entry, or a mix.
 *
 * The interrupted stack pointer tells. A system call starts with the user's, uses the register to
 * switch page tables, and then pushes the saved registers one by one. An interrupt or an exception
 * collects them on a stack in the CPU entry area, and copies them over. The way out goes through
 * the same places, so it is taken for the way in.
 */
#pragma once

#include <asm/ptrace.h>
#include <linux/types.h>
#include <stdbool.h>

/* With five levels of page tables; with four it is higher. */
#define LOWEST_KERNEL_ADDRESS 0xff00000000000000
#define CPU_ENTRY_AREA 0xfffffe0000000000
#define CPU_ENTRY_AREA_SIZE (1ULL << 39)

/* `saved` is a copy of the task's saved registers, which the kernel keeps at `address`. */
static inline bool entry_code_has_saved(const struct pt_regs *interrupted,
					const struct pt_regs *saved, __u64 address)
{
	__u64 stack = interrupted->rsp;

	/* A precise event may have interrupted user code, and then its own entry saved them. */
	if (stack < LOWEST_KERNEL_ADDRESS)
		return stack == saved->rsp && interrupted->rbp == saved->rbp &&
		       interrupted->rcx == saved->rcx && interrupted->rax == saved->rax;
	return stack - CPU_ENTRY_AREA >= CPU_ENTRY_AREA_SIZE &&
	       (stack <= address || stack > address + sizeof(*saved));
}
