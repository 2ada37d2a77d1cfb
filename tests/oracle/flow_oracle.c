#include "flow_oracle.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>

#include "binary/flow/frame_flow.h"
#include "binary/unwind/derived_rules.h"

/* Of an instruction's parts, the one that is last here decides. */
enum judgement {
	RIGHT,
	RIGHT_BY_STATE,
	NOT_JUDGED,
	WITHOUT_RULE,
	WRONG,
};

struct oracle {
	const struct elf_file *file;
	const struct frame_abi *abi;
	struct effect_decoder *decoder;
	struct cfi *functions;
	Dwarf_CFI *cfi;
	Dwarf_Frame *row; /* the last that was looked up */
	Dwarf_Addr row_start, row_end;
	const struct cfi_function *function; /* the last that was looked at */
	bool is_exact;			     /* its CFI describes its epilogues */
	struct frame_state state; /* of the run, with what its instructions so far have added */
	struct oracle_score score;
	struct oracle_options options;
};

/* Where the CFI or a rule says that the caller's value of a register is. */
struct place {
	enum {
		UNDEFINED,
		IN_REGISTER,
		IN_MEMORY,
		OBSCURE
	} kind;
	unsigned int number;
	struct frame_value address;
};

static Dwarf_Frame *row_at(struct oracle *oracle, uint64_t address)
{
	if (oracle->row && address >= oracle->row_start && address < oracle->row_end)
		return oracle->row;
	free(TAKE(oracle->row));
	if (dwarf_cfi_addrframe(oracle->cfi, address, &oracle->row))
		return oracle->row = NULL;
	dwarf_frame_info(oracle->row, NULL, &oracle->row_end, NULL);
	oracle->row_start = address;
	return oracle->row;
}

/* Works an expression out in the terms of `state`. Fails at an operation that it does not know. */
static bool evaluate(const Dwarf_Op *operations, size_t count, const struct frame_state *state,
		     struct frame_value *value)
{
	*value = (struct frame_value){};
	for (const Dwarf_Op *step = operations; step < operations + count; step++) {
		bool is_numbered = step->atom == DW_OP_bregx;
		unsigned int number =
			is_numbered ? step->number : step->atom - (unsigned)DW_OP_breg0;
		bool reads_register =
			step - operations <= (operations->atom == DW_OP_call_frame_cfa);

		if (step->atom == DW_OP_call_frame_cfa) {
			*value = (struct frame_value){ 0, ANCHOR_CFA };
		} else if (number < FRAME_REGISTER_COUNT && reads_register) {
			*value = state->registers[number];
			value->offset += (int32_t)(is_numbered ? step->number2 : step->number);
		} else if (step->atom == DW_OP_plus_uconst) {
			value->offset += (int32_t)step->number;
		} else if (step->atom == DW_OP_deref) {
			bool is_copy = value->anchor &&
				       frame_value_equals(*value, state->slots[SLOT_CFA_COPY]);

			*value = is_copy ? state->cfa_copy : (struct frame_value){};
		} else {
			return false;
		}
	}
	return true;
}

static struct place place_of(Dwarf_Frame *row, int number, const struct frame_state *state)
{
	struct place place = { .kind = IN_MEMORY, .number = number };
	Dwarf_Op room[3], *operations;
	size_t count;

	if (dwarf_frame_register(row, number, room, &operations, &count))
		return (struct place){ .kind = OBSCURE };
	if (!count)
		place.kind = operations ? UNDEFINED : IN_REGISTER;
	else if (operations->atom == DW_OP_regx)
		place = (struct place){ .kind = IN_REGISTER, .number = operations->number };
	else if (!evaluate(operations, count, state, &place.address))
		place.kind = OBSCURE;
	return place;
}

static struct place return_place_of(const struct unwind_rule *rule)
{
	if (rule->flags & UNWIND_RETURN_IN_REGISTER)
		return (struct place){ .kind = IN_REGISTER, .number = rule->return_offset };
	return (struct place){ .kind = IN_MEMORY, .address = { rule->return_offset, ANCHOR_CFA } };
}

static struct place saved_place_of(const struct oracle *oracle, const struct unwind_rule *rule,
				   int slot)
{
	struct place place = { .kind = IN_MEMORY, .address = { 0, ANCHOR_CFA } };

	if (rule->lost_mask >> slot & 1)
		return (struct place){ .kind = UNDEFINED };
	if (!(rule->saved_mask >> slot & 1))
		return (struct place){ .kind = IN_REGISTER, .number = oracle->abi->saved[slot] };
	if (rule->saved_by_frame_mask >> slot & 1)
		place.address = oracle->state.registers[frame_abi_frame_pointer(oracle->abi)];
	place.address.offset += rule->saved[slot];
	return place;
}

/*
 * A value can be in a register and on the stack at once, and CFI names only one. So a place other
 * than the CFI's is right if the state shows that it holds the value, and does not gainsay the CFI.
 */
static enum judgement judge_place(struct place ours, struct place theirs, struct frame_value slot,
				  uint32_t holders)
{
	if (theirs.kind == OBSCURE)
		return NOT_JUDGED;
	if (theirs.kind == UNDEFINED)
		return RIGHT;
	if (ours.kind == UNDEFINED)
		return WITHOUT_RULE;
	if (ours.kind == IN_MEMORY && theirs.kind == IN_MEMORY)
		return ours.address.anchor && frame_value_equals(ours.address, theirs.address) ?
			       RIGHT :
			       WRONG;
	if (ours.kind == theirs.kind && ours.number == theirs.number)
		return RIGHT;

	bool is_held = ours.kind == IN_MEMORY ? frame_value_equals(ours.address, slot) :
						holders & register_bit(ours.number);
	bool fits_cfi = theirs.kind == IN_MEMORY ?
				!slot.anchor || frame_value_equals(theirs.address, slot) :
				holders & register_bit(theirs.number);

	return is_held && fits_cfi ? RIGHT_BY_STATE : WRONG;
}

/* Where the two start from different registers, only the state can say how those lie. */
static enum judgement judge_cfa(const struct unwind_rule *rule, const Dwarf_Op *theirs,
				size_t count, const struct frame_state *state)
{
	const Dwarf_Op ours[] = {
		{ .atom = DW_OP_bregx, .number = rule->cfa_register, .number2 = rule->cfa_offset },
		{ .atom = DW_OP_deref },
		{ .atom = DW_OP_plus_uconst, .number = rule->operand },
	};
	const struct frame_value zero = { 0, ANCHOR_CFA };
	struct frame_value our_cfa, their_cfa;

	if (rule->kind == UNWIND_PLAIN && count == 1 && theirs->atom == DW_OP_bregx &&
	    theirs->number == ours->number)
		return theirs->number2 == ours->number2 ? RIGHT : WRONG;
	if (!evaluate(theirs, count, state, &their_cfa))
		return NOT_JUDGED;
	evaluate(ours, rule->kind == UNWIND_INDIRECT ? ARRAY_SIZE(ours) : 1, state, &our_cfa);
	return frame_value_equals(our_cfa, zero) && frame_value_equals(their_cfa, zero) ?
		       RIGHT_BY_STATE :
		       WRONG;
}

struct verdict {
	enum judgement judgement;
	const char *part; /* that decided it */
};

static void weigh(struct verdict *verdict, enum judgement judgement, const char *part)
{
	if (judgement > verdict->judgement)
		*verdict = (struct verdict){ judgement, part };
}

static struct verdict judge_fields(const struct oracle *oracle, Dwarf_Frame *row,
				   const struct unwind_rule *rule, struct place returns)
{
	const struct frame_state *state = &oracle->state;
	struct verdict verdict = { RIGHT, NULL };
	Dwarf_Op *operations;
	size_t count;

	if (dwarf_frame_cfa(row, &operations, &count) || !count)
		return (struct verdict){ NOT_JUDGED, "cfa" };
	weigh(&verdict, judge_cfa(rule, operations, count, state), "cfa");
	weigh(&verdict,
	      judge_place(return_place_of(rule), returns, state->slots[SLOT_RETURN_ADDRESS],
			  state->return_holders),
	      "return");
	for (int slot = 0; slot < FRAME_SAVED_COUNT; slot++) {
		unsigned int number = oracle->abi->saved[slot];
		struct place ours = saved_place_of(oracle, rule, slot);

		weigh(&verdict,
		      judge_place(ours, place_of(row, (int)number, state), state->slots[slot],
				  state->intact & 1U << number),
		      ours.kind != UNDEFINED	 ? "saved" :
		      slot == SLOT_FRAME_POINTER ? "frame pointer lost" :
						   "register lost");
	}
	return verdict;
}

static struct verdict judge(const struct oracle *oracle, Dwarf_Frame *row,
			    const struct frame_run *run)
{
	static const struct frame_state unknown;
	struct unwind_rule rule = derived_rule_of(run->state ?: &unknown, oracle->abi);
	bool is_signal_frame;
	struct place returns =
		place_of(row, dwarf_frame_info(row, NULL, NULL, &is_signal_frame), &oracle->state);

	if (oracle->options.spoil)
		oracle->options.spoil(&rule);
	if (run->kind == RUN_SIGRETURN)
		return (struct verdict){ is_signal_frame ? RIGHT : WRONG, "kind" };
	if (rule.kind == UNWIND_BLIND)
		return (struct verdict){ WITHOUT_RULE, run->state ? "lost" : "unreached" };
	if (is_signal_frame)
		return (struct verdict){ WRONG, "kind" };
	/* CFI is often late in saying that the entry point has no caller. */
	if (rule.kind == UNWIND_ENTRY && oracle->function->start == oracle->file->header.e_entry)
		return (struct verdict){ RIGHT, NULL };
	if ((rule.kind == UNWIND_ENTRY) != (returns.kind == UNDEFINED))
		return (struct verdict){ WRONG, "kind" };
	if (rule.kind == UNWIND_ENTRY)
		return (struct verdict){ RIGHT, NULL };
	return judge_fields(oracle, row, &rule, returns);
}

static void decode_at(const struct oracle *oracle, uint64_t address, struct frame_effect *effect)
{
	const struct elf_segment *segment = elf_file_segment_at_address(oracle->file, address);
	size_t size;
	const char *bytes = elf_rawfile(oracle->file->elf, &size);

	effect_decoder_decode(
		oracle->decoder,
		cursor_at(cursor_over(bytes, size), address - segment->address + segment->offset),
		address, effect);
}

/*
 * For arm64, LLVM before 15 describes a frame only once it is made, and never its undoing. Such CFI
 * is exact only at calls. It shows by a change of the stack pointer with no new row after it.
 */
static bool is_exact(struct oracle *oracle, const struct cfi_function *function)
{
	struct frame_effect effect;

	if (oracle->abi->machine != EM_AARCH64)
		return true;
	for (uint64_t address = function->start; address < function->end;
	     address += effect.length) {
		Dwarf_Op *cfa;
		size_t count;

		decode_at(oracle, address, &effect);
		if (effect.stepped != oracle->abi->stack_pointer &&
		    (effect.action != ACTION_ADD || effect.first != oracle->abi->stack_pointer))
			continue;
		if (!row_at(oracle, address) || dwarf_frame_cfa(oracle->row, &cfa, &count))
			continue;
		if (oracle->row_end > address + effect.length &&
		    (cfa->number == oracle->abi->stack_pointer || effect.step > 0))
			return false;
	}
	return true;
}

static void judge_instruction(struct oracle *oracle, const struct frame_run *run, uint64_t address,
			      const struct frame_effect *effect)
{
	const struct cfi_function *function = cfi_function_at(oracle->functions, address);

	if (!function || effect->action == ACTION_PADDING)
		return;
	if (function != oracle->function)
		oracle->is_exact = is_exact(oracle, function);
	oracle->function = function;

	Dwarf_Frame *row = row_at(oracle, address);
	struct verdict verdict = row && (oracle->is_exact || effect->flow == FLOW_CALL) ?
					 judge(oracle, row, run) :
					 (struct verdict){ NOT_JUDGED, NULL };

	oracle->score.right += verdict.judgement <= RIGHT_BY_STATE;
	oracle->score.right_by_state += verdict.judgement == RIGHT_BY_STATE;
	oracle->score.wrong += verdict.judgement == WRONG;
	oracle->score.without_rule += verdict.judgement == WITHOUT_RULE;
	oracle->score.not_judged += verdict.judgement == NOT_JUDGED;
	if (oracle->options.log && verdict.judgement >= WITHOUT_RULE)
		fprintf(oracle->options.log, "%" PRIx64 " in %" PRIx64 ": %s\n", address,
			function->start, verdict.part);
}

static void judge_run(void *context, const struct frame_run *run)
{
	struct oracle *oracle = context;
	struct frame_effect effect;

	oracle->score.code_bytes += run->range.end - run->range.start;
	oracle->state = run->state ? *run->state : (struct frame_state){};
	for (uint64_t address = run->range.start; address < run->range.end;
	     address += effect.length) {
		decode_at(oracle, address, &effect);
		judge_instruction(oracle, run, address, &effect);
		if (run->state)
			frame_state_apply(&oracle->state, oracle->abi, &effect);
	}
}

struct oracle_score flow_oracle_score(const struct elf_file *file, struct oracle_options options)
{
	const struct frame_abi *abi = frame_abi_of(file->header.e_machine);
	AUTO(frame_flow) flow = frame_flow_create(file, &(struct cfi){});
	AUTO(effect_decoder) decoder = effect_decoder_create(abi->machine, CODE_OUTLINE_MAX_BYTES);
	AUTO(cfi) functions = cfi_read(file);
	struct oracle oracle = { .file = file,
				 .abi = abi,
				 .decoder = decoder,
				 .functions = functions,
				 .cfi = dwarf_getcfi_elf(file->elf),
				 .options = options };

	frame_flow_visit(flow, judge_run, &oracle);
	vector_for_each(function, &functions->functions) {
		struct code_range found = frame_flow_function_at(flow, function->start);

		oracle.score.functions++;
		oracle.score.functions_found += found.end && found.start == function->start;
	}
	free(oracle.row);
	dwarf_cfi_end(oracle.cfi);
	return oracle.score;
}
