/* Reading a sampled task's registers on x86-64. */
#pragma once

#include <linux/bpf_perf_event.h>

#include "common/common.bpf.h"
#include "entry_code.h"
#include "shared/unwind_state.h"

#define USER_32_BIT_CODE_SEGMENT 0x23

static inline bool registers_in_user_mode(const struct bpf_perf_event_data *context)
{
	return context->regs.cs & 3;
}

static inline __u64 registers_pc(const struct bpf_perf_event_data *context)
{
	return context->regs.rip;
}

/* Whether those in the task's kernel stack are of its present visit there. Overwrites `room`. */
static __always_inline bool registers_are_saved(const struct bpf_perf_event_data *context,
						struct task_struct *task, bpf_user_pt_regs_t *room)
{
	__u64 pointer = bpf_task_pt_regs(task), address;
	struct pt_regs interrupted;

	/* The verifier allows sums on a number, but not on a pointer. */
	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	interrupted.rsp = context->regs.rsp;
	interrupted.rbp = context->regs.rbp;
	interrupted.rcx = context->regs.rcx;
	interrupted.rax = context->regs.rax;
	if (interrupted.rsp < LOWEST_KERNEL_ADDRESS)
		bpf_probe_read_kernel(room, sizeof(*room), (void *)address);
	return entry_code_has_saved(&interrupted, room, address);
}

static inline bool registers_are_32_bit(const bpf_user_pt_regs_t *from)
{
	return (__u16)from->cs == USER_32_BIT_CODE_SEGMENT;
}

static inline void registers_load(struct unwind_state *state, const bpf_user_pt_regs_t *from)
{
	const __u64 values[UNWIND_SAMPLED_COUNT] = {
		from->rax, from->rdx, from->rcx, from->rbx, from->rsi, from->rdi,
		from->rbp, from->rsp, from->r8,	 from->r9,  from->r10, from->r11,
		from->r12, from->r13, from->r14, from->r15,
	};

	__builtin_memcpy(state->registers, values, sizeof(values));
	state->pc = from->rip;
}

static inline __u64 registers_thread_pointer(const struct task_struct *task)
{
	return task->thread.fsbase;
}

/* Where Go keeps the running `g`. Assembly and C may use the register, and Go 1.16 has none. */
#define REGISTERS_GO_TLS_OFFSET (-8)

static inline __u64 registers_go_g(const bpf_user_pt_regs_t *from)
{
	return from->r14;
}
