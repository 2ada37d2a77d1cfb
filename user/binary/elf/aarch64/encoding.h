/* The few arm64 instructions that stubs and clone() are recognised by. */
#pragma once

#include <stdint.h>

#define INSTRUCTION_BYTES UINT64_C(4)

#define BTI_C 0xd503245fU
#define BR_X17 0xd61f0220U
#define SVC_0 0xd4000001U
#define MOV_X8_CLONE 0xd2801b88U
#define MOV_X8_CLONE3 0xd2803668U

#define IS_ADRP_X16(word) (((word)&0x9f00001fU) == 0x90000010U)
#define IS_LDR_X17_FROM_X16(word) (((word)&0xffc003ffU) == 0xf9400211U)
#define IS_BRANCH(word) (((word)&0xfc000000U) == 0x14000000U)
#define IS_REGISTER_BRANCH(word) (((word)&0xfe000000U) == 0xd6000000U)

/* The low `bits` of `value`, as a signed number. */
static inline int64_t sign_extend(uint64_t value, unsigned int bits)
{
	return (int64_t)(value << (64 - bits)) >> (64 - bits);
}
