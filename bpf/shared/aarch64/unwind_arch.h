/* What the unwinder must know about arm64. Registers have their DWARF numbers. */
#pragma once

#include <linux/types.h>

#define UNWIND_ELF_MACHINE 183 /* EM_AARCH64 */

#define UNWIND_RESULT 0
#define UNWIND_FRAME_POINTER 29
#define UNWIND_RETURN_ADDRESS 30 /* the link register */
#define UNWIND_STACK_POINTER 31
#define UNWIND_REGISTER_COUNT 32

/* The ABI allows nothing below the stack pointer, but Go keeps the frame pointer there. */
#define UNWIND_RED_ZONE 8

/* The registers that a rule can restore. Compilers base a CFA only on the first. */
#define UNWIND_SAVED_COUNT 6
#define UNWIND_SAVED_REGISTERS                           \
	{                                                \
		UNWIND_FRAME_POINTER, 19, 20, 21, 22, 23 \
	}

/* The registers that a callee may have saved and changed without a rule's knowing: x24 to x28. */
#define UNWIND_UNFOLLOWED_REGISTERS (0x1fU << 24)

/* A call leaves its return address in a register, which a function may save where it likes. */
#define UNWIND_HAS_LINK_REGISTER 1
/* How far below the stack pointer a frame pointer may point. */
#define UNWIND_RECORD_BELOW_STACK UNWIND_RED_ZONE

#define UNWIND_SAMPLED_COUNT 32

/*
 * Where the kernel's signal frame keeps the interrupted registers, in bytes from the stack pointer
 * of the code that the handler returns to.
 */
#define UNWIND_SIGNAL_PC 568
#define UNWIND_SIGNAL_REGISTERS                                                                    \
	{                                                                                          \
		312, 320, 328, 336, 344, 352, 360, 368, 376, 384, 392, 400, 408, 416, 424, 432,    \
			440, 448, 456, 464, 472, 480, 488, 496, 504, 512, 520, 528, 536, 544, 552, \
			560                                                                        \
	}

/* Whether the 8 bytes before a return address, read as one word, end with bl or a form of blr. */
static inline int unwind_ends_with_call(__u64 code)
{
	return (code >> 32 & 0xfc000000) == 0x94000000 || (code >> 32 & 0xfee00000) == 0xd6200000;
}
