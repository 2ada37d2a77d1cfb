/*
 * What an instruction does to the stack frame: the little of it that a flow analysis needs, in
 * terms that are the same for every architecture. A whole file is decoded several times over, so
 * this is many times quicker than instruction.h. Safe on any bytes.
 */
#pragma once

#include "binary/decode/instruction.h"

/* All registers here are general ones, at their full width, by DWARF number or REGISTER_NONE. */
enum frame_action {
	ACTION_NONE,
	ACTION_INVALID,	     /* not an instruction */
	ACTION_PADDING,	     /* what assemblers and linkers align code with */
	ACTION_SET,	     /* first = constant */
	ACTION_SET_BITS,     /* `bit_count` bits of first, from `low_bit` up, = constant */
	ACTION_TAKE_ADDRESS, /* first = constant, which is a linked address */
	ACTION_ADD,	     /* first = base + constant */
	ACTION_ADD_REGISTER, /* first = base + second * constant, which is 1 or -1 */
	ACTION_MASK,	     /* first = base & constant */
	ACTION_COMPARE,	     /* first with second */
	ACTION_LOAD,  /* first and second, from base + constant; then stepped = base + step */
	ACTION_STORE, /* the same, to there */
};

enum branch_condition {
	CONDITION_OTHER,
	CONDITION_EQUAL, /* or zero */
	CONDITION_UNEQUAL,
};

/* Of a jump or a call. */
enum branch_target {
	TARGET_COMPUTED,
	TARGET_DIRECT,	/* `constant` is its address */
	TARGET_IN_SLOT, /* `constant` is the address of a pointer to it, as in the GOT */
};

struct frame_effect {
	int64_t constant;
	uint32_t clobbers; /* a bit for each register that it writes, beyond what `action` says */
	int16_t step;
	uint8_t length;
	uint8_t first;
	uint8_t second;
	uint8_t base;
	uint8_t stepped;
	uint8_t low_bit;
	uint8_t bit_count;
	enum frame_action action : 8;
	enum control_flow flow : 8;
	enum branch_condition condition : 4;
	enum branch_target target : 4;
};

/* An effect that names no register. */
static inline struct frame_effect frame_effect_blank(uint8_t length, enum frame_action action)
{
	return (struct frame_effect){
		.length = length,
		.action = action,
		.flow = action == ACTION_INVALID ? FLOW_TRAP : FLOW_NEXT,
		.first = REGISTER_NONE,
		.second = REGISTER_NONE,
		.base = REGISTER_NONE,
		.stepped = REGISTER_NONE,
	};
}

struct effect_decoder;

/* `machine` is EM_X86_64 or EM_AARCH64. `code_size` is about how much there is to decode. */
struct effect_decoder *effect_decoder_create(unsigned int machine, size_t code_size);
void effect_decoder_destroy(struct effect_decoder *decoder);
DEFINE_AUTO(effect_decoder)

/* Decodes the start of `code`, which is not empty. The length is from 1 to `code.left`. */
void effect_decoder_decode(struct effect_decoder *decoder, struct cursor code, uint64_t address,
			   struct frame_effect *effect);
