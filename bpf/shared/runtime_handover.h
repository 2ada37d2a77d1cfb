/* How a native walk hands its stack to a runtime's walker, and takes it back. */
#pragma once

#include "shared/runtime_walk.h"
#include "shared/unwind_state.h"

_Static_assert(sizeof(((struct runtime_stack *)0)->registers) == UNWIND_REGISTER_SLOTS * 8UL,
	       "registers are copied whole");

/* Linux allows a program 33 tail calls. A stack that needs more is cut as too deep. */
#define RUNTIME_MOST_HANDOVERS 32

RUNTIME_INLINE bool runtime_has_builtin_at(const struct process_runtime *runtime, __u64 location)
{
	return location - runtime->builtins_location < runtime->builtins_size;
}

/* For a state that has ended with STACK_IN_RUNTIME. The caller copies the registers. */
RUNTIME_INLINE void runtime_take_stack(struct runtime_walk *walk, const struct unwind_state *state)
{
	__u32 known = state->known & ~state->in_memory;

	walk->depth = walk->has_failed_read = 0;
	walk->last_step = RUNTIME_FAILS;
	walk->stack.pc = state->pc;
	walk->stack.location = state->offered_location;
	walk->stack.stack_pointer = state->registers[UNWIND_STACK_POINTER];
	walk->stack.frame_pointer = state->registers[UNWIND_FRAME_POINTER] &
				    -(__u64)(known >> UNWIND_FRAME_POINTER & 1);
	walk->stack.pc_is_exact = state->pc_is_exact;
	walk->stack.known = known & -state->pc_is_exact;
}

/* Moves `state` to where the walker ended. The caller adds the walker's frames. */
RUNTIME_INLINE enum unwind_status runtime_give_stack_back(const struct runtime_walk *walk,
							  struct unwind_state *state)
{
	const struct runtime_stack *stack = &walk->stack;

	if (walk->last_step == RUNTIME_FAILS ||
	    (walk->last_step == RUNTIME_GOES_ON && !walk->depth))
		return STACK_RUNTIME_UNREADABLE;
	if (!walk->depth && stack->pc == state->pc &&
	    stack->stack_pointer == state->registers[UNWIND_STACK_POINTER]) {
		state->declined_frame = state->depth + 1;
		return STACK_CONTINUES;
	}
	state->pc = stack->pc & ~state->signature_mask;
	state->registers[UNWIND_STACK_POINTER] = stack->stack_pointer;
	state->registers[UNWIND_FRAME_POINTER] = stack->frame_pointer;
	state->known = 1U << UNWIND_STACK_POINTER | 1U << UNWIND_FRAME_POINTER;
	state->in_memory = state->pc_is_exact = state->guessed = state->derived = 0;
	return STACK_CONTINUES;
}
