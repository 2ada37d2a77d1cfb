/* The few arm64 instructions that stubs and frames are recognised by. */
#pragma once

#include <stdint.h>

#define INSTRUCTION_BYTES UINT64_C(4)

#define BTI_C 0xd503245fU
#define PACIASP 0xd503233fU
#define BR_X17 0xd61f0220U
#define SVC_0 0xd4000001U
#define MOV_X8_RT_SIGRETURN 0xd2801168U
#define MOV_X8_CLONE 0xd2801b88U
#define MOV_X8_CLONE3 0xd2803668U
#define MOV_X29_0 0xd280001dU
#define MOV_X0_SP 0x910003e0U

#define IS_ADRP_X16(word) (((word)&0x9f00001fU) == 0x90000010U)
#define IS_LDR_X17_FROM_X16(word) (((word)&0xffc003ffU) == 0xf9400211U)
#define IS_BRANCH(word) (((word)&0xfc000000U) == 0x14000000U)
#define IS_DIRECT_CALL(word) (((word)&0xfc000000U) == 0x94000000U)
/* blr, br and ret, with or without a check of the pointer's signature. */
#define IS_REGISTER_BRANCH(word) (((word)&0xfe000000U) == 0xd6000000U)
#define IS_REGISTER_CALL(word) (((word)&0xfee00000U) == 0xd6200000U)
#define IS_CALL(word) (IS_DIRECT_CALL(word) || IS_REGISTER_CALL(word))
#define IS_ADD_X29_SP(word) (((word)&0xffc003ffU) == 0x910003fdU)
#define IS_LDP_X29_X30(word) (((word)&0xfe407c1fU) == 0xa840781dU)
#define IS_PUSH_X29_X30(word) (((word)&0xffe07fffU) == 0xa9a07bfdU)
#define IS_PUSH_PAIR(word) (((word)&0xffff83e0U) == 0xa9bf03e0U) /* stp _, _, [sp, -16]! */

/* The low `bits` of `value`, as a signed number. */
static inline int64_t sign_extend(uint64_t value, unsigned int bits)
{
	return (int64_t)(value << (64 - bits)) >> (64 - bits);
}
