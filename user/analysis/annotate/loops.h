/*
 * A function's loops, nested. A loop is a cycle of the control flow, wherever its pieces lie; the
 * cycles that remain without the jumps to its header are its inner loops.
 */
#pragma once

#include "binary/code/function_code.h"

#define NO_LOOP 0

struct loop {
	uint32_t parent;
	uint32_t depth;	      /* 1 for an outermost one */
	uint32_t first, last; /* its lowest and highest instruction */
	uint32_t size;	      /* in instructions, with those of inner loops */
};

struct loops {
	VECTOR(struct loop) list; /* the entry NO_LOOP stands for the whole function */
	uint32_t *innermost;	  /* by instruction */
};

struct loops loops_find(const struct function_code *code);
void loops_deinit(struct loops *loops);

/* The loop of that depth around the instruction, or NO_LOOP. */
uint32_t loops_around(const struct loops *loops, uint32_t instruction, uint32_t depth);

static inline bool loop_holds(const struct loops *loops, uint32_t loop, uint32_t instruction)
{
	return loops_around(loops, instruction, loops->list.items[loop].depth) == loop;
}

static inline uint32_t loops_depth(const struct loops *loops, uint32_t instruction)
{
	return loops->list.items[loops->innermost[instruction]].depth;
}
