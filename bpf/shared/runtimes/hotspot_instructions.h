/*
 * The few x86-64 instructions by which HotSpot's walker tells how much of a frame there is. Code is
 * read as little-endian words, so the first byte of an instruction is the lowest of a constant.
 */
#pragma once

#include "shared/runtimes/hotspot_code_cache.h"
#include "unwind_arch.h"

/* By their DWARF numbers. The interpreter gives them these uses while it enters a method. */
enum hotspot_register {
	HOTSPOT_RAX = 0, /* the return address */
	HOTSPOT_RDX = 1, /* the return address, while an exception leaves compiled code */
	HOTSPOT_RBX = 3, /* the Method; when it leaves one, the caller's stack pointer */
	/* The caller's stack pointer; later the bytecode, and last the return address. */
	HOTSPOT_R13 = 13,
};

#define HOTSPOT_PUSH_RDX 0x52
#define HOTSPOT_PUSH_RBP 0x55
#define HOTSPOT_POP_RDX 0x5a
#define HOTSPOT_POP_RBP 0x5d
#define HOTSPOT_POP_R13 0x5d41
#define HOTSPOT_RETURN 0xc3
#define HOTSPOT_CALL 0xe8
#define HOTSPOT_JUMP 0xe9
#define HOTSPOT_CALL_R10 0xd2ff41
#define HOTSPOT_ENTER 0xec8b4855 /* push %rbp; mov %rsp,%rbp */

/* A prologue makes its frame within this of its end. */
#define HOTSPOT_PROLOGUE_BYTES 48
#define HOTSPOT_STUB_PROLOGUE_BYTES 12
/* A stub jumps to an exception's handler within this of the end of its frame. */
#define HOTSPOT_EPILOGUE_BYTES 56
#define HOTSPOT_INDIRECT_CALL 1

/* The size of an instruction that may stand between the end of a frame and the return; else 0. */
RUNTIME_INLINE __u64 hotspot_poll_size(__u64 code)
{
	switch (code & 0xffffff) {
	case 0x028541: /* test %eax,(%r10) */
		return 3;
	case 0x673b49: /* cmp NEAR(%r15),%rsp */
	case 0x578b4d: /* mov NEAR(%r15),%r10 */
		return 4;
	case 0x7f8349: /* cmpq $BYTE,NEAR(%r15) */
		return 5;
	case 0xa73b49: /* cmp FAR(%r15),%rsp */
	case 0x978b4d: /* mov FAR(%r15),%r10 */
		return 7;
	case 0x7f8149: /* cmpq $INT,NEAR(%r15) */
		return 8;
	default:
		return (code & 0xf0ff) == 0x800f ? 6 : 0; /* a conditional jump */
	}
}

RUNTIME_FUNCTION int hotspot_returns_at_once(struct runtime_walk *walk, __u64 pc, __u64 code)
{
	for (int i = 0; walk && i < 2 && hotspot_poll_size(code); i++) {
		pc += hotspot_poll_size(code);
		code = runtime_read_word(walk, pc);
	}
	return (__u8)code == HOTSPOT_RETURN;
}

/* sub $BYTE,%rsp or sub $INT,%rsp */
RUNTIME_INLINE bool hotspot_makes_frame(__u64 code)
{
	return ((code & 0xffffff) | 0x200) == 0xec8348;
}

/* Whether the prologue that `pc` is in has moved the stack pointer past the frame. */
RUNTIME_FUNCTION int hotspot_has_made_frame(struct runtime_walk *walk, __u64 pc)
{
	__u64 last = 0;

	if (!walk || !runtime_read(walk, pc - HOTSPOT_PROLOGUE_BYTES, HOTSPOT_PROLOGUE_BYTES))
		return false;
	for (__u64 i = 0; i < HOTSPOT_PROLOGUE_BYTES; i++) {
		last = last >> 8 | (__u64)runtime_byte_at(walk, i) << 16;
		if (hotspot_makes_frame(last))
			return true;
	}
	return false;
}

/* Whether a stub that passes an exception on has popped its return address, just before `pc`. */
RUNTIME_FUNCTION int hotspot_has_popped_return(struct runtime_walk *walk, __u64 pc)
{
	__u32 last = 0;

	if (!walk || !runtime_read(walk, pc - HOTSPOT_EPILOGUE_BYTES, HOTSPOT_EPILOGUE_BYTES))
		return false;
	for (__u64 i = 0; i < HOTSPOT_EPILOGUE_BYTES; i++) {
		last = last >> 8 | (__u32)runtime_byte_at(walk, i) << 24;
		/* pop %rbp or add $BYTE,%rsp, and then pop %rdx */
		if (last >> 16 == 0x5a5d || (last & 0xff00ffff) == 0x5a00c483)
			return true;
	}
	return false;
}

/* mov %rbp,PLACE(%rsp) */
RUNTIME_INLINE bool hotspot_saves_frame_pointer(__u64 code)
{
	return (code & 0xff3fffff) == 0x242c8948;
}

/* mov FAR(%r15),%rsp, which only the stub that thaws more of a virtual thread starts with. */
RUNTIME_INLINE bool hotspot_is_return_barrier(__u64 code)
{
	return (code & 0xffffff) == 0xa78b49;
}

/* What the call before a return address calls: 0 if there is none, or HOTSPOT_INDIRECT_CALL. */
RUNTIME_FUNCTION __u64 hotspot_called_from(struct runtime_walk *walk, __u64 return_address)
{
	if (!walk)
		return 0;

	__u64 code = hotspot_is_code(walk, return_address) ?
			     runtime_read_word(walk, return_address - 8) :
			     runtime_guess_word(walk, return_address - 8);

	if ((__u8)(code >> 24) == HOTSPOT_CALL)
		return return_address + (__s32)(code >> 32);
	/* A far call first moves its target to the register. */
	if (code >> 40 == HOTSPOT_CALL_R10)
		return runtime_read_word(walk, return_address - 11) ?: HOTSPOT_INDIRECT_CALL;
	return unwind_ends_with_call(code) ? HOTSPOT_INDIRECT_CALL : 0;
}
