#include "binary/flow/frame_state.h"

#define WORD_BYTES 8
#define MAX_OFFSET ((1 << 28) - 1)
/* A frame smaller than a page is made with an immediate, and needs no probe. */
#define MIN_COMPUTED_FRAME 4096

#define for_each_register(number, set)                                                       \
	for (uint32_t rest_ = (set), number; rest_ && (number = __builtin_ctz(rest_), true); \
	     rest_ &= rest_ - 1)

static const struct frame_value unknown;

static uint32_t bit(unsigned int number)
{
	return number < FRAME_REGISTER_COUNT ? 1U << number : 0;
}

static struct frame_value value_at(enum frame_anchor anchor, int64_t offset)
{
	if (!anchor || offset < -MAX_OFFSET || offset > MAX_OFFSET)
		return unknown;
	return (struct frame_value){ (int32_t)offset, anchor };
}

static struct frame_value plus(struct frame_value value, int64_t addend)
{
	return addend == (int32_t)addend ? value_at(value.anchor, value.offset + addend) : unknown;
}

static bool is_on_stack(struct frame_value value)
{
	return value.anchor == ANCHOR_CFA || value.anchor == ANCHOR_PIVOT;
}

static struct frame_value value_of(const struct frame_state *state, unsigned int number)
{
	return number < FRAME_REGISTER_COUNT ? state->registers[number] : unknown;
}

static uint32_t registers_anchored_at(const struct frame_state *state, enum frame_anchor anchor)
{
	uint32_t set = 0;

	for_each_register(number, state->known) set |=
		(uint32_t)(state->registers[number].anchor == anchor) << number;
	return set;
}

static void overwrite(struct frame_state *state, uint32_t set)
{
	for_each_register(number, set & state->known) state->registers[number] = unknown;
	state->known &= ~set;
	state->intact &= ~set;
	state->return_holders &= ~set;
}

static void assign(struct frame_state *state, unsigned int number, struct frame_value value)
{
	overwrite(state, bit(number));
	if (value.anchor && number < FRAME_REGISTER_COUNT) {
		state->registers[number] = value;
		state->known |= bit(number);
	}
}

static void forget_slot(struct frame_state *state, int slot)
{
	state->slots[slot] = unknown;
	if (slot == SLOT_CFA_COPY)
		state->cfa_copy = unknown;
}

/* There is one pivot. It stays where it is while the way to the CFA may lead through it. */
static void anchor_pivot_at(struct frame_state *state, const struct frame_abi *abi,
			    unsigned int number)
{
	uint32_t dependents = registers_anchored_at(state, ANCHOR_PIVOT) & ~bit(number);
	bool is_needed =
		state->slots[SLOT_CFA_COPY].anchor ||
		(dependents & (bit(frame_abi_frame_pointer(abi)) | bit(abi->stack_pointer)));

	overwrite(state, bit(number));
	if (dependents && is_needed)
		return;
	overwrite(state, dependents | registers_anchored_at(state, ANCHOR_GAP));
	for (int slot = 0; slot < SLOT_COUNT; slot++) {
		if (state->slots[slot].anchor == ANCHOR_PIVOT)
			forget_slot(state, slot);
	}
	assign(state, number, value_at(ANCHOR_PIVOT, 0));
}

/*
 * The low bits of an address on the stack are its distance from an aligned one, which becomes the
 * pivot. The code that qhasm generates realigns its stack by subtracting them.
 */
static void take_low_bits(struct frame_state *state, const struct frame_abi *abi,
			  unsigned int number, struct frame_value address)
{
	if (number == abi->stack_pointer || registers_anchored_at(state, ANCHOR_PIVOT)) {
		assign(state, number, unknown);
		return;
	}
	anchor_pivot_at(state, abi, number);
	assign(state, number, value_at(ANCHOR_GAP, address.offset));
}

/* A slot that the stack pointer has passed on its way up may be overwritten at any time. */
static void release_slots(struct frame_state *state, struct frame_value from, struct frame_value to)
{
	for (int slot = 0; slot < SLOT_COUNT; slot++) {
		struct frame_value place = state->slots[slot];
		bool was_below = place.anchor == from.anchor && place.offset < from.offset;

		if (place.anchor == to.anchor ?
			    place.offset < to.offset && !was_below :
			    place.anchor == ANCHOR_PIVOT && to.anchor == ANCHOR_CFA &&
				    from.anchor != ANCHOR_CFA)
			forget_slot(state, slot);
	}
}

static void load(struct frame_state *state, const struct frame_abi *abi, unsigned int number,
		 struct frame_value address)
{
	overwrite(state, bit(number));
	if (!is_on_stack(address))
		return;
	if (frame_value_equals(address, state->slots[SLOT_CFA_COPY]))
		assign(state, number, state->cfa_copy);
	if (frame_value_equals(address, state->slots[SLOT_RETURN_ADDRESS]))
		state->return_holders |= bit(number);
	for (int slot = 0; slot < FRAME_SAVED_COUNT; slot++) {
		if (number == abi->saved[slot] && frame_value_equals(address, state->slots[slot]))
			state->intact |= bit(number);
	}
}

/* The slot that a store of this register would be, or SLOT_COUNT. */
static int slot_for(const struct frame_state *state, const struct frame_abi *abi,
		    unsigned int number, struct frame_value address)
{
	if (state->return_holders & bit(number))
		return SLOT_RETURN_ADDRESS;
	for (int slot = 0; slot < FRAME_SAVED_COUNT; slot++) {
		if (number == abi->saved[slot] && (state->intact & bit(number)))
			return slot;
	}

	enum frame_anchor anchor = value_of(state, number).anchor;
	bool leads_to_cfa = anchor == ANCHOR_CFA || anchor == ANCHOR_GAP;

	return leads_to_cfa && address.anchor == ANCHOR_PIVOT ? SLOT_CFA_COPY : SLOT_COUNT;
}

static void store(struct frame_state *state, const struct frame_abi *abi, unsigned int number,
		  struct frame_value address)
{
	if (!is_on_stack(address))
		return;
	for (int slot = 0; slot < SLOT_COUNT; slot++) {
		if (frame_value_equals(address, state->slots[slot]))
			forget_slot(state, slot);
	}

	int slot = slot_for(state, abi, number, address);

	if (slot == SLOT_COUNT || state->slots[slot].anchor ||
	    (address.anchor == ANCHOR_CFA && address.offset >= 0))
		return;
	state->slots[slot] = address;
	if (slot == SLOT_CFA_COPY)
		state->cfa_copy = state->registers[number];
}

/* A function that pops its own arguments moves its return address up, and the CFA goes with it. */
static void follow_return_address(struct frame_state *state, const struct frame_abi *abi)
{
	struct frame_value top = state->registers[abi->stack_pointer];

	if (abi->link_register != REGISTER_NONE || top.anchor != ANCHOR_PIVOT ||
	    !frame_value_equals(top, state->slots[SLOT_RETURN_ADDRESS]))
		return;

	uint32_t intact = state->intact;

	*state = frame_state_at_entry(abi);
	state->intact = intact;
}

static void apply_access(struct frame_state *state, const struct frame_abi *abi,
			 const struct frame_effect *effect)
{
	struct frame_value base = value_of(state, effect->base);
	struct frame_value address = plus(base, effect->constant);

	if (effect->action == ACTION_STORE) {
		store(state, abi, effect->first, address);
		if (effect->second != REGISTER_NONE)
			store(state, abi, effect->second, plus(address, WORD_BYTES));
	}
	assign(state, effect->stepped, plus(base, effect->step));
	if (effect->action == ACTION_LOAD) {
		load(state, abi, effect->first, address);
		if (effect->second != REGISTER_NONE)
			load(state, abi, effect->second, plus(address, WORD_BYTES));
	}
	follow_return_address(state, abi);
}

static void apply_addition(struct frame_state *state, const struct frame_effect *effect)
{
	bool copies_return = !effect->constant && (state->return_holders & bit(effect->base));

	assign(state, effect->first, plus(value_of(state, effect->base), effect->constant));
	if (copies_return)
		state->return_holders |= bit(effect->first);
}

static struct frame_value with_bits_set(struct frame_value value, const struct frame_effect *effect)
{
	uint64_t field = ((1ULL << effect->bit_count) - 1) << effect->low_bit;
	uint64_t bits = (uint64_t)effect->constant << effect->low_bit & field;

	if (value.anchor != ANCHOR_ZERO)
		return unknown;
	return value_at(ANCHOR_ZERO, (int64_t)(((uint64_t)(int64_t)value.offset & ~field) | bits));
}

/* `sign` is 1 or -1. */
static struct frame_value sum_of(struct frame_value first, struct frame_value second, int64_t sign)
{
	if (second.anchor == ANCHOR_ZERO)
		return plus(first, second.offset * sign);
	if (second.anchor != ANCHOR_GAP || first.anchor != (sign > 0 ? ANCHOR_PIVOT : ANCHOR_CFA))
		return unknown;
	return value_at(sign > 0 ? ANCHOR_CFA : ANCHOR_PIVOT, first.offset + second.offset * sign);
}

static void apply_action(struct frame_state *state, const struct frame_abi *abi,
			 const struct frame_effect *effect)
{
	struct frame_value base = value_of(state, effect->base);
	struct frame_value second = value_of(state, effect->second);

	switch (effect->action) {
	case ACTION_SET:
		assign(state, effect->first, value_at(ANCHOR_ZERO, effect->constant));
		break;
	case ACTION_SET_BITS:
		assign(state, effect->first, with_bits_set(value_of(state, effect->first), effect));
		break;
	case ACTION_TAKE_ADDRESS:
		assign(state, effect->first, unknown);
		break;
	case ACTION_ADD:
		apply_addition(state, effect);
		break;
	case ACTION_ADD_REGISTER:
		assign(state, effect->first, sum_of(base, second, effect->constant));
		break;
	case ACTION_MASK:
		if (is_on_stack(base) && effect->constant < 0)
			anchor_pivot_at(state, abi, effect->first);
		else if (base.anchor == ANCHOR_CFA)
			take_low_bits(state, abi, effect->first, base);
		else
			assign(state, effect->first, unknown);
		break;
	case ACTION_LOAD:
	case ACTION_STORE:
		apply_access(state, abi, effect);
		break;
	default:
		break;
	}
}

/*
 * Assembly may keep the CFA or the return address in a scratch register across a call that it knows
 * to spare it. If there is no other copy, that must be so.
 */
static void apply_call(struct frame_state *state, const struct frame_abi *abi)
{
	struct frame_value probed = value_of(state, abi->probe_size);
	uint32_t spared = 0;
	struct cfa_recipe recipe;

	if (frame_state_find_cfa(state, abi, &recipe))
		spared |= bit(recipe.base_register);
	if (!state->slots[SLOT_RETURN_ADDRESS].anchor)
		spared |= state->return_holders;
	if (probed.anchor == ANCHOR_ZERO && probed.offset >= MIN_COMPUTED_FRAME)
		spared |= bit(abi->probe_size);
	overwrite(state, (abi->scratch & ~spared) | bit(abi->link_register));
}

static bool holds_constant(const struct frame_state *state, unsigned int number, int32_t constant)
{
	return frame_value_equals(value_of(state, number), value_at(ANCHOR_ZERO, constant));
}

/* Without a stack of its own, the child of clone() is a fork, and returns as its parent does. */
static void apply_system_call(struct frame_state *state, const struct frame_abi *abi)
{
	bool starts_thread =
		(holds_constant(state, abi->system_call_number, abi->system_calls.clone) &&
		 !holds_constant(state, abi->arguments[1], 0)) ||
		holds_constant(state, abi->system_call_number, abi->system_calls.clone3);

	if (starts_thread && state->role == ROLE_CALLED)
		state->role = ROLE_CLONING;
	overwrite(state, bit(abi->result));
}

struct frame_state frame_state_at_entry(const struct frame_abi *abi)
{
	struct frame_state state = { .return_holders = bit(abi->link_register) };

	assign(&state, abi->stack_pointer,
	       value_at(ANCHOR_CFA, state.return_holders ? 0 : -WORD_BYTES));
	if (!state.return_holders)
		state.slots[SLOT_RETURN_ADDRESS] = state.registers[abi->stack_pointer];
	for (int slot = 0; slot < FRAME_SAVED_COUNT; slot++)
		state.intact |= bit(abi->saved[slot]);
	return state;
}

static bool changes_nothing(const struct frame_state *state, const struct frame_effect *effect)
{
	uint32_t followed = state->known | state->intact | state->return_holders;

	if (effect->flow == FLOW_CALL || effect->flow == FLOW_SYSTEM_CALL ||
	    (effect->clobbers & followed) || effect->stepped != REGISTER_NONE)
		return false;
	switch (effect->action) {
	case ACTION_NONE:
	case ACTION_PADDING:
	case ACTION_COMPARE:
		return true;
	case ACTION_STORE:
		return !(state->known & bit(effect->base));
	case ACTION_SET:
		return false;
	default:
		return !(followed & (bit(effect->first) | bit(effect->second) | bit(effect->base)));
	}
}

/* All that the way to the caller depends on, while it leads through one of the two pointers. */
struct caller_path {
	struct frame_value stack_pointer, frame_pointer;
	struct frame_value slots[SLOT_COUNT];
	uint32_t intact, return_holders;
	enum frame_role role;
};

static struct caller_path caller_path_of(const struct frame_state *state,
					 const struct frame_abi *abi)
{
	struct frame_value frame_pointer = state->registers[frame_abi_frame_pointer(abi)];
	struct caller_path path = {
		.stack_pointer = state->registers[abi->stack_pointer],
		.frame_pointer = is_on_stack(frame_pointer) ? frame_pointer : unknown,
		.intact = state->intact,
		.return_holders = state->return_holders,
		.role = state->role,
	};

	memcpy(path.slots, state->slots, sizeof(path.slots));
	return path;
}

/*
 * Code does not raise its stack pointer above its frame pointer. If it seems to, our count of the
 * stack pointer is wrong, as after a callee that pops its own arguments.
 */
static bool has_passed_frame_pointer(const struct frame_state *state, const struct frame_abi *abi)
{
	struct frame_value stack = state->registers[abi->stack_pointer];
	struct frame_value frame = state->registers[frame_abi_frame_pointer(abi)];

	return stack.anchor == frame.anchor && stack.offset > frame.offset &&
	       frame_state_has_frame_pointer(state, abi);
}

bool frame_state_apply(struct frame_state *state, const struct frame_abi *abi,
		       const struct frame_effect *effect)
{
	if (state->role == ROLE_OUTERMOST || changes_nothing(state, effect))
		return false;

	struct frame_value before = state->registers[abi->stack_pointer];
	struct caller_path path = caller_path_of(state, abi);

	if (effect->flow == FLOW_CALL)
		apply_call(state, abi);
	else if (effect->flow == FLOW_SYSTEM_CALL)
		apply_system_call(state, abi);
	apply_action(state, abi, effect);
	overwrite(state, effect->clobbers);

	struct frame_value after = state->registers[abi->stack_pointer];

	if (!is_on_stack(after) || has_passed_frame_pointer(state, abi))
		anchor_pivot_at(state, abi, abi->stack_pointer);
	else if (after.anchor != before.anchor || after.offset > before.offset)
		release_slots(state, before, after);

	struct caller_path changed = caller_path_of(state, abi);

	return (after.anchor != ANCHOR_CFA && !frame_state_has_frame_pointer(state, abi)) ||
	       changed.frame_pointer.anchor == ANCHOR_PIVOT ||
	       memcmp(&path, &changed, sizeof(path)) != 0;
}

void frame_state_assume_equal(struct frame_state *state, const struct frame_abi *abi,
			      const struct frame_effect *comparison)
{
	struct frame_value other =
		value_of(state, comparison->first == abi->stack_pointer ? comparison->second :
									  comparison->first);

	if (other.anchor == ANCHOR_CFA &&
	    ((bit(comparison->first) | bit(comparison->second)) & bit(abi->stack_pointer)))
		assign(state, abi->stack_pointer, other);
}

void frame_state_forget_small_constants(struct frame_state *state)
{
	for_each_register(number, state->known)
	{
		struct frame_value value = state->registers[number];

		if (value.anchor == ANCHOR_ZERO && value.offset < MIN_COMPUTED_FRAME)
			overwrite(state, bit(number));
	}
}

void frame_state_generalize(struct frame_state *state, const struct frame_abi *abi)
{
	uint32_t kept = bit(abi->stack_pointer);
	struct cfa_recipe recipe;

	if (frame_state_find_cfa(state, abi, &recipe))
		kept |= bit(recipe.base_register);
	/* Assembly may drop a slot unread, where it has left the register alone. */
	kept |= state->intact;
	if (!state->slots[SLOT_RETURN_ADDRESS].anchor)
		kept |= state->return_holders;
	overwrite(state, ~kept);
}

void frame_state_meet(struct frame_state *state, const struct frame_abi *abi,
		      const struct frame_state *other)
{
	for_each_register(number, state->known)
	{
		if (!frame_value_equals(state->registers[number], other->registers[number]))
			overwrite(state, bit(number));
	}
	for (int slot = 0; slot < SLOT_COUNT; slot++) {
		if (!frame_value_equals(state->slots[slot], other->slots[slot]))
			forget_slot(state, slot);
	}
	if (!frame_value_equals(state->cfa_copy, other->cfa_copy))
		forget_slot(state, SLOT_CFA_COPY);
	state->intact &= other->intact;
	state->return_holders &= other->return_holders;
	if (state->role != other->role)
		state->role = ROLE_CALLED;
	if (state->role != ROLE_OUTERMOST && !state->registers[abi->stack_pointer].anchor)
		anchor_pivot_at(state, abi, abi->stack_pointer);
}

bool frame_state_has_same_frame(const struct frame_state *a, const struct frame_state *b,
				const struct frame_abi *abi)
{
	return frame_value_equals(a->registers[abi->stack_pointer],
				  b->registers[abi->stack_pointer]) &&
	       a->role == b->role && !memcmp(a->slots, b->slots, sizeof(a->slots));
}

uint32_t frame_state_lost_registers(const struct frame_state *state, const struct frame_abi *abi)
{
	uint32_t lost = 0;

	for (int slot = 0; slot < FRAME_SAVED_COUNT; slot++)
		lost |= state->slots[slot].anchor ? 0 : bit(abi->saved[slot]);
	return lost & ~state->intact;
}

bool frame_state_has_frame_pointer(const struct frame_state *state, const struct frame_abi *abi)
{
	struct frame_value pointer = state->registers[frame_abi_frame_pointer(abi)];

	return pointer.anchor && frame_value_equals(pointer, state->slots[SLOT_FRAME_POINTER]);
}

bool frame_state_is_frameless(const struct frame_state *state, const struct frame_abi *abi)
{
	struct frame_value pointer = state->registers[abi->stack_pointer];

	if (abi->link_register == REGISTER_NONE)
		return pointer.anchor &&
		       frame_value_equals(pointer, state->slots[SLOT_RETURN_ADDRESS]);
	return state->return_holders && frame_value_equals(pointer, value_at(ANCHOR_CFA, 0));
}

/* The walk is quickest with the frame pointer or the stack pointer. */
static uint32_t prefer_pointers(const struct frame_state *state, const struct frame_abi *abi,
				uint32_t candidates)
{
	uint32_t frame_pointer = candidates & bit(frame_abi_frame_pointer(abi));

	if (frame_pointer && frame_state_has_frame_pointer(state, abi))
		return frame_pointer;
	return (candidates & bit(abi->stack_pointer)) ?: frame_pointer;
}

bool frame_state_find_cfa(const struct frame_state *state, const struct frame_abi *abi,
			  struct cfa_recipe *recipe)
{
	uint32_t direct = registers_anchored_at(state, ANCHOR_CFA), indirect = 0;
	uint32_t chosen = prefer_pointers(state, abi, direct);

	if (!chosen && state->slots[SLOT_CFA_COPY].anchor) {
		indirect = registers_anchored_at(state, ANCHOR_PIVOT);
		chosen = prefer_pointers(state, abi, indirect);
	}
	chosen = chosen ?: (direct & ~abi->scratch) ?: direct ?: indirect;
	if (!chosen)
		return false;

	unsigned int number = __builtin_ctz(chosen);

	*recipe = (struct cfa_recipe){ .base_register = number,
				       .offset = -state->registers[number].offset };
	if (indirect & bit(number)) {
		recipe->is_loaded = true;
		recipe->offset += state->slots[SLOT_CFA_COPY].offset;
		recipe->addend = -state->cfa_copy.offset;
		recipe->is_relative = state->cfa_copy.anchor == ANCHOR_GAP;
		if (recipe->is_relative)
			recipe->addend -= state->slots[SLOT_CFA_COPY].offset;
	}
	return true;
}
