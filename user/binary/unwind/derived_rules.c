#include "binary/unwind/derived_rules.h"

#include "binary/flow/frame_flow.h"

_Static_assert(FRAME_SAVED_COUNT == UNWIND_SAVED_COUNT,
	       "the analysis follows what a rule restores");

static const struct unwind_rule blind = { .kind = UNWIND_BLIND };

static bool add_return_address(struct unwind_rule *rule, const struct frame_state *state,
			       const struct frame_abi *abi)
{
	struct frame_value slot = state->slots[SLOT_RETURN_ADDRESS];
	/* A copy outlasts a call, and the link register does not. */
	uint32_t holders = (state->return_holders & ~(uint32_t)register_bit(abi->link_register)) ?:
				   state->return_holders;

	if (slot.anchor == ANCHOR_CFA) {
		rule->return_offset = slot.offset;
		return true;
	}
	if (!holders)
		return false;
	rule->flags |= UNWIND_RETURN_IN_REGISTER;
	rule->return_offset = __builtin_ctz(holders);
	return true;
}

/* A register with no slot that a rule can point to is lost, unless it is still unchanged. */
static void add_saved(struct unwind_rule *rule, const struct frame_state *state,
		      const struct frame_abi *abi, int index)
{
	struct frame_value slot = state->slots[index];
	struct frame_value frame = rule->flags & UNWIND_RELATIVE ?
					   state->slots[SLOT_CFA_COPY] :
					   state->registers[frame_abi_frame_pointer(abi)];
	bool is_by_frame = slot.anchor == ANCHOR_PIVOT || slot.offset < INT16_MIN;
	int32_t offset = is_by_frame ? slot.offset - frame.offset : slot.offset;

	if (!slot.anchor || offset != (int16_t)offset ||
	    (is_by_frame && frame.anchor != slot.anchor)) {
		rule->lost_mask |= (~state->intact >> abi->saved[index] & 1) << index;
		return;
	}
	rule->saved[index] = (int16_t)offset;
	rule->saved_mask |= 1U << index;
	rule->saved_by_frame_mask |= (unsigned int)is_by_frame << index;
}

struct unwind_rule derived_rule_of(const struct frame_state *state, const struct frame_abi *abi)
{
	struct cfa_recipe cfa;

	if (state->role == ROLE_OUTERMOST)
		return (struct unwind_rule){ .kind = UNWIND_ENTRY, .is_derived = true };
	if (!frame_state_find_cfa(state, abi, &cfa))
		return blind;

	struct unwind_rule rule = {
		.kind = cfa.is_loaded ? UNWIND_INDIRECT : UNWIND_PLAIN,
		.is_derived = true,
		.flags = (state->role == ROLE_CLONING ? UNWIND_ENTRY_IN_CHILD : 0) |
			 (cfa.is_relative ? UNWIND_RELATIVE : 0),
		.cfa_register = cfa.base_register,
		.cfa_offset = cfa.offset,
		.operand = cfa.addend,
	};

	if (!add_return_address(&rule, state, abi))
		return blind;
	for (int index = 0; index < FRAME_SAVED_COUNT; index++)
		add_saved(&rule, state, abi, index);
	return rule;
}

/* Joins runs that have the same rule into one span. */
struct span_writer {
	struct unwind_builder *builder;
	const struct frame_abi *abi;
	struct code_range range;
	struct unwind_rule rule;
};

static void flush(const struct span_writer *writer)
{
	unwind_builder_add_derived(writer->builder, writer->range.start, writer->range.end,
				   writer->rule);
}

static void write_run(void *context, const struct frame_run *run)
{
	struct span_writer *writer = context;
	struct code_range range = run->range;
	bool is_adjacent = range.start == writer->range.end;
	struct unwind_rule rule = blind;

	if (run->kind == RUN_KNOWN) {
		rule = derived_rule_of(run->state, writer->abi);
	} else if (run->kind == RUN_PADDING && is_adjacent) {
		rule = writer->rule;
	} else if (run->kind == RUN_SIGRETURN) {
		/* From the byte before, since a return address is looked up less one. */
		unwind_builder_add(writer->builder, range.start - 1, range.end,
				   (struct unwind_rule){ .kind = UNWIND_SIGNAL });
	}
	if (!is_adjacent || memcmp(&rule, &writer->rule, sizeof(rule)) != 0) {
		flush(writer);
		writer->range.start = range.start;
		writer->rule = rule;
	}
	writer->range.end = range.end;
}

void derived_rules_describe(struct unwind_builder *builder, const struct elf_file *file,
			    const struct cfi *cfi)
{
	struct span_writer writer = { .builder = builder, .abi = frame_abi_of(UNWIND_ELF_MACHINE) };
	AUTO(frame_flow) flow = frame_flow_create(file, cfi);

	frame_flow_visit(flow, write_run, &writer);
	flush(&writer);
}
