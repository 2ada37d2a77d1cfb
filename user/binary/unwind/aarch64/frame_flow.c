#include "binary/unwind/aarch64/frame_flow.h"

#include "base/vector.h"
#include "binary/elf/aarch64/encoding.h"
#include "binary/unwind/unwind_builder.h"

/* Where the caller's value of a register is: one of these, or a negative offset from the CFA. */
#define IN_REGISTER 0
#define NOWHERE 1

#define UNKNOWN (-1)
#define MAX_DEPTH (1 << 24)

/* As it is before an instruction runs. All zeroes is a function's start. */
struct frame {
	int32_t depth;	       /* from the CFA down to the stack pointer, or UNKNOWN */
	int32_t pointer_depth; /* the same for the frame pointer; 0 unless it is this frame's */
	int32_t link_at;
	int32_t pointer_at;
	bool reached;
};

struct frame_flow {
	const uint32_t *code;
	size_t count;
	struct frame *frames;
	VECTOR(size_t) waiting;
};

/* A load or store of one or two registers, at a fixed distance from a base register. */
struct access {
	bool loads;
	bool is_whole; /* it moves all 64 bits of general registers */
	bool is_vector;
	unsigned int count;
	unsigned int registers[2];
	int64_t offset;
	int64_t writeback;
};

static unsigned int field(uint32_t word, unsigned int low, unsigned int bits)
{
	return word >> low & ((1U << bits) - 1);
}

static void move_stack(struct frame *frame, int32_t from, int64_t by)
{
	int64_t depth = from - by;

	frame->depth = from == UNKNOWN || depth < 0 || depth > MAX_DEPTH ? UNKNOWN : (int32_t)depth;
}

static int32_t *place_of(struct frame *frame, unsigned int number)
{
	if (number == UNWIND_RETURN_ADDRESS)
		return &frame->link_at;
	return number == UNWIND_FRAME_POINTER ? &frame->pointer_at : NULL;
}

static void overwrite(struct frame *frame, unsigned int number)
{
	int32_t *place = place_of(frame, number);

	if (place && *place == IN_REGISTER)
		*place = NOWHERE;
	if (number == UNWIND_FRAME_POINTER)
		frame->pointer_depth = 0;
}

/* `mode` is 1 for post-indexing and 3 for pre-indexing, in both kinds of access. */
static void set_offsets(struct access *access, unsigned int mode, int64_t offset)
{
	access->offset = mode == 1 ? 0 : offset;
	access->writeback = mode & 1 ? offset : 0;
}

static struct access decode_access(uint32_t word)
{
	unsigned int size = field(word, 30, 2);
	struct access access = { .is_vector = field(word, 26, 1),
				 .count = 1,
				 .registers = { field(word, 0, 5), field(word, 10, 5) } };

	if (field(word, 27, 3) == 5) {
		unsigned int scale = access.is_vector ? 4 << size : 4 << size / 2;

		access.count = 2;
		access.loads = field(word, 22, 1);
		access.is_whole = size == 2;
		set_offsets(&access, field(word, 23, 2), sign_extend(word >> 15, 7) * scale);
		return access;
	}

	bool is_scaled = (word & 0x3b000000) == 0x39000000;
	bool is_unscaled = (word & 0x3b200000) == 0x38000000;

	/* Any other kind, such as an atomic one, is taken for a load of something unknown. */
	access.loads = field(word, 22, 2) || !(is_scaled || is_unscaled);
	access.is_whole = size == 3 && (is_scaled || is_unscaled) && !field(word, 23, 1);
	if (is_scaled)
		access.offset = (int64_t)field(word, 10, 12) << size;
	else if (is_unscaled)
		set_offsets(&access, field(word, 10, 2), sign_extend(word >> 12, 9));
	return access;
}

static void run_access(struct frame *frame, uint32_t word)
{
	struct access access = decode_access(word);
	bool on_stack = field(word, 5, 5) == UNWIND_STACK_POINTER;
	bool is_placed = on_stack && access.is_whole && frame->depth != UNKNOWN;

	for (unsigned int i = 0; i < access.count && !access.is_vector; i++) {
		int32_t *place = place_of(frame, access.registers[i]);
		int64_t at = access.offset + 8 * (int64_t)i - frame->depth;

		if (access.loads)
			overwrite(frame, access.registers[i]);
		if (!place || !is_placed || at >= 0)
			continue;
		if (access.loads && *place == at)
			*place = IN_REGISTER;
		else if (!access.loads && *place == IN_REGISTER)
			*place = (int32_t)at;
	}
	if (on_stack)
		move_stack(frame, frame->depth, access.writeback);
}

/* add or sub, of a constant. */
static void run_addition(struct frame *frame, uint32_t word)
{
	unsigned int to = field(word, 0, 5), from = field(word, 5, 5);
	int64_t amount = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
	struct frame moved = { .depth = UNKNOWN };

	if (from == UNWIND_STACK_POINTER)
		moved.depth = frame->depth;
	else if (from == UNWIND_FRAME_POINTER && frame->pointer_depth)
		moved.depth = frame->pointer_depth;
	move_stack(&moved, moved.depth, field(word, 30, 1) ? -amount : amount);
	overwrite(frame, to);
	if (to == UNWIND_STACK_POINTER)
		frame->depth = moved.depth;
	else if (to == UNWIND_FRAME_POINTER)
		frame->pointer_depth = MAX(moved.depth, 0);
}

/* In all other instructions, register 31 as a result is the zero register. */
static bool can_write_stack_pointer(uint32_t word)
{
	return (word & 0x3f200000) == 0x0b200000 || /* add or sub, of an extended register */
	       ((word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3) || /* and, orr, eor */
	       (word & 0xffa0f000) == 0x04205000;				 /* addvl */
}

static void run_instruction(struct frame *frame, uint32_t word)
{
	unsigned int to = field(word, 0, 5);

	if (IS_CALL(word))
		overwrite(frame, UNWIND_RETURN_ADDRESS);
	else if ((word & 0xbf800000) == 0x91000000)
		run_addition(frame, word);
	else if ((word & 0x0a000000) == 0x08000000)
		run_access(frame, word);
	else if (to == UNWIND_STACK_POINTER && can_write_stack_pointer(word))
		frame->depth = UNKNOWN;
	else if ((word & 0x1c000000) == 0x10000000 || (word & 0x0e000000) == 0x0a000000)
		overwrite(frame, to); /* integer arithmetic */
}

/* In instructions; 0 for what is no direct branch or call. */
static int64_t branch_distance(uint32_t word)
{
	if (IS_BRANCH(word) || IS_DIRECT_CALL(word))
		return sign_extend(word, 26);
	if ((word & 0xff000000) == 0x54000000 || (word & 0x7e000000) == 0x34000000)
		return sign_extend(word >> 5, 19); /* b.cond, cbz, cbnz */
	return (word & 0x7e000000) == 0x36000000 ? sign_extend(word >> 5, 14) : 0; /* tbz, tbnz */
}

static bool falls_through(uint32_t word)
{
	bool traps = word >> 16 == 0 || (word & 0xffe0001f) == 0xd4200000; /* udf, brk */

	return IS_CALL(word) || !(IS_BRANCH(word) || IS_REGISTER_BRANCH(word) || traps);
}

static void reach(struct frame_flow *flow, size_t index, struct frame frame)
{
	if (index >= flow->count || flow->frames[index].reached)
		return;
	frame.reached = true;
	flow->frames[index] = frame;
	vector_push(&flow->waiting, index);
}

struct frame_flow *frame_flow_create(const uint32_t *code, size_t count)
{
	struct frame_flow *flow = xcalloc(1, sizeof(*flow));

	*flow = (struct frame_flow){ code, count, xcalloc(count, sizeof(*flow->frames)), {} };
	return flow;
}

void frame_flow_destroy(struct frame_flow *flow)
{
	if (!flow)
		return;
	vector_deinit(&flow->waiting);
	free(flow->frames);
	free(flow);
}

/* A call may never return, so what follows one may be another function. */
static bool begins_function(uint32_t word)
{
	return word == BTI_C || word == PACIASP || IS_PUSH_X29_X30(word);
}

void frame_flow_enter(struct frame_flow *flow, size_t index)
{
	reach(flow, index, (struct frame){});
	while (flow->waiting.count) {
		index = flow->waiting.items[--flow->waiting.count];

		uint32_t word = flow->code[index];
		struct frame frame = flow->frames[index];

		run_instruction(&frame, word);
		reach(flow, index + branch_distance(word),
		      IS_CALL(word) ? (struct frame){} : frame);
		if (IS_CALL(word) && index + 1 < flow->count &&
		    begins_function(flow->code[index + 1]))
			frame = (struct frame){};
		if (falls_through(word))
			reach(flow, index + 1, frame);
	}
}

bool frame_flow_rule(const struct frame_flow *flow, size_t index, struct unwind_rule *rule)
{
	const struct frame *frame = &flow->frames[index];

	if (frame->link_at == NOWHERE || frame->pointer_at == NOWHERE ||
	    frame->pointer_at < INT16_MIN || (frame->depth == UNKNOWN && !frame->pointer_depth)) {
		*rule = (struct unwind_rule){ .kind = UNWIND_BLIND };
		return frame->reached;
	}
	*rule = unwind_rule_at_depth(frame->pointer_depth ?: frame->depth);
	if (frame->pointer_depth)
		rule->cfa_register = UNWIND_FRAME_POINTER;
	if (frame->link_at) {
		rule->flags &= ~UNWIND_RETURN_IN_REGISTER;
		rule->return_offset = frame->link_at;
	}
	rule->saved[0] = (int16_t)frame->pointer_at;
	rule->saved_mask = frame->pointer_at != IN_REGISTER;
	return frame->reached;
}
