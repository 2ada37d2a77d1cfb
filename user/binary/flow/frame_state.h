/*
 * What is known of a frame before an instruction runs, and how instructions change that.
 *
 * Addresses on the stack are offsets from one of two anchors. The CFA is the caller's stack
 * pointer. The *pivot* is an address that cannot be known beforehand: where the stack pointer stood
 * after it was realigned, or moved by alloca(). The CFA can then be found as long as some register
 * still counts from it, or a slot that counts from the pivot holds a copy, or the *gap* from the
 * pivot up to the CFA.
 *
 * Every field is a claim that holds on all paths to the instruction, so where paths meet, their
 * common claims remain. A state has no padding and no stale fields: equal states have equal bytes.
 */
#pragma once

#include "binary/decode/frame_effect.h"
#include "binary/flow/frame_abi.h"

enum frame_anchor {
	ANCHOR_NONE, /* unknown */
	ANCHOR_CFA,
	ANCHOR_PIVOT,
	ANCHOR_ZERO, /* a constant */
	ANCHOR_GAP,  /* the CFA less the pivot */
};

struct frame_value {
	int32_t offset : 29;
	enum frame_anchor anchor : 3;
};

/* The slots of the stack that matter. The first ones hold the registers in frame_abi.saved. */
enum {
	SLOT_FRAME_POINTER,
	SLOT_RETURN_ADDRESS = FRAME_SAVED_COUNT,
	SLOT_CFA_COPY,
	SLOT_COUNT
};

enum frame_role {
	ROLE_CALLED,
	ROLE_CLONING,	/* called, unless the result of clone() says that this is the new thread */
	ROLE_OUTERMOST, /* a program or thread started here, so there is no caller */
};

struct frame_state {
	struct frame_value registers[FRAME_REGISTER_COUNT];
	struct frame_value slots[SLOT_COUNT]; /* their addresses */
	struct frame_value
		cfa_copy; /* what SLOT_CFA_COPY holds: it counts from the CFA or the gap */
	/* Each of these has a bit for each register. */
	uint32_t known;		 /* has a value in `registers` */
	uint32_t intact;	 /* is callee-saved, and still has the caller's value */
	uint32_t return_holders; /* holds the return address */
	enum frame_role role;
};

/*
 * How to work the CFA out: register + offset, or with `is_loaded`, *(register + offset) + addend.
 * With `is_relative`, what is loaded counts from its own address.
 */
struct cfa_recipe {
	uint8_t base_register;
	bool is_loaded;
	bool is_relative;
	int32_t offset;
	int32_t addend;
};

static inline bool frame_value_equals(struct frame_value a, struct frame_value b)
{
	return a.anchor == b.anchor && a.offset == b.offset;
}

/* At the first instruction of a function. */
struct frame_state frame_state_at_entry(const struct frame_abi *abi);

/*
 * Runs one instruction; a call runs until it returns. Returns false if the way to the caller is as
 * it was.
 */
bool frame_state_apply(struct frame_state *state, const struct frame_abi *abi,
		       const struct frame_effect *effect);

/* Learns that a comparison found its two registers equal, as at the end of a loop of probes. */
void frame_state_assume_equal(struct frame_state *state, const struct frame_abi *abi,
			      const struct frame_effect *comparison);

/* Forgets constants too small to be the size of a frame, so that more blocks share a state. */
void frame_state_forget_small_constants(struct frame_state *state);

/* Keeps what other code of the function may assume: the frame, and which registers are intact. */
void frame_state_generalize(struct frame_state *state, const struct frame_abi *abi);

/* Keeps the claims that `other` makes too. */
void frame_state_meet(struct frame_state *state, const struct frame_abi *abi,
		      const struct frame_state *other);

/* Whether the stack pointer and the slots are the same, whatever the other registers hold. */
bool frame_state_has_same_frame(const struct frame_state *a, const struct frame_state *b,
				const struct frame_abi *abi);

/* The callee-saved registers that were overwritten without being saved, a bit for each. */
uint32_t frame_state_lost_registers(const struct frame_state *state, const struct frame_abi *abi);

/* Whether the frame pointer points to where the caller's is saved. */
bool frame_state_has_frame_pointer(const struct frame_state *state, const struct frame_abi *abi);

/* Whether the stack is as the caller left it, as it must be for a return or a tail call. */
bool frame_state_is_frameless(const struct frame_state *state, const struct frame_abi *abi);

/* Picks the way to the CFA that is most likely to survive a call. Fails if none is left. */
bool frame_state_find_cfa(const struct frame_state *state, const struct frame_abi *abi,
			  struct cfa_recipe *recipe);
