/*
 * The code is swept from one end to the other, twice: once to mark the bytes that branches lead to,
 * and once to cut it there. Data among the instructions puts a sweep out of step, so no instruction
 * may run across the start of a function.
 */
#include "binary/flow/code_graph.h"

#include "base/interner.h"
#include "binary/flow/return_odds.h"

/* Compiled code has a block for every 15 bytes or so. */
#define MAX_BLOCKS (CODE_OUTLINE_MAX_BYTES / 10)

#define NO_POSITION UINT32_MAX
#define DATA_PER_CODE_BYTE 4
#define PIECE_BYTES 1024
#define LEAST_RANDOM_VALUES 240
#define INDEX_GRANULE 32
#define EVERY_BYTE 0x0101010101010101ULL

enum mark {
	MARK_SYMBOL = 1,
	MARK_CALLED = 2,
	MARK_TAKEN = 4,
	MARK_JUMPED_TO = 8,
	MARK_SIGRETURN = 16,
	MARK_ENDS_THREAD = 32, /* on a system call that does not return */
	MARK_POINTED_TO = 64,  /* by a number that may be no address at all */
	MARKS_IN_STEP = MARK_SYMBOL | MARK_CALLED | MARK_TAKEN,
	MARKS_STARTING_BLOCK = MARKS_IN_STEP | MARK_JUMPED_TO | MARK_SIGRETURN,
};

struct stretch {
	uint64_t address;
	uint32_t position;
	uint32_t size;
};

struct sweep {
	struct code_graph *graph;
	bool is_at_fixed_address;
	VECTOR(struct stretch) stretches;
	uint8_t *marks; /* for each byte */
	/* For each byte: the length of an instruction there, if it need not be decoded again. */
	uint8_t *plain_lengths;
	VECTOR(uint64_t) targets; /* for each block: the constant of its last instruction */
};

/* A kilobyte of random bytes has about 251 of the 256 values, and one of code seldom 200. */
static bool is_random(const uint8_t *piece)
{
	bool seen[UINT8_MAX + 1] = {};
	unsigned int count = 0;

	for (size_t i = 0; i < PIECE_BYTES; i++)
		seen[piece[i]] = true;
	for (size_t i = 0; i < ARRAY_SIZE(seen); i++)
		count += seen[i];
	return count >= LEAST_RANDOM_VALUES;
}

/*
 * Leaves out the inside of a table of random bytes, such as OpenSSL keeps among its code, since
 * that takes five times as long to sweep. A piece at the table's edge may hold code too.
 */
static void add_stretch(struct sweep *sweep, struct stretch rest)
{
	const uint8_t *bytes = sweep->graph->bytes;
	uint32_t end = rest.position + rest.size, in_a_row = 0;

	for (uint32_t piece = rest.position; piece + PIECE_BYTES <= end; piece += PIECE_BYTES) {
		in_a_row = is_random(bytes + piece) ? in_a_row + 1 : 0;
		if (in_a_row < 3)
			continue;
		if (in_a_row == 3)
			vector_push(&sweep->stretches,
				    (struct stretch){ rest.address, rest.position,
						      piece - PIECE_BYTES - rest.position });
		rest = (struct stretch){ rest.address + (piece - rest.position), piece,
					 end - piece };
	}
	vector_push(&sweep->stretches, rest);
}

static void read_code(struct sweep *sweep, const struct elf_file *file,
		      const struct code_outline *outline)
{
	struct code_graph *graph = sweep->graph;
	size_t room = 0;

	vector_for_each(range, &outline->ranges)
		room += range->end - range->start;
	graph->bytes = xcalloc(room + 1, 1);
	vector_for_each(range, &outline->ranges) {
		size_t size = elf_file_read(file, range->start, graph->bytes + graph->byte_count,
					    range->end - range->start)
				      .left;

		add_stretch(sweep, (struct stretch){ range->start, graph->byte_count, size });
		graph->byte_count += size;
	}
	sweep->marks = xcalloc(graph->byte_count + sizeof(unsigned __int128), 1);
	sweep->plain_lengths = xcalloc(graph->byte_count + 1, 1);
}

/* Where the code at an address is in the graph's copy, or NO_POSITION. */
static uint32_t position_of(const struct sweep *sweep, uint64_t address)
{
	size_t rank = vector_rank(&sweep->stretches, address);
	const struct stretch *stretch = rank ? &sweep->stretches.items[rank - 1] : NULL;

	if (!stretch || address - stretch->address >= stretch->size)
		return NO_POSITION;
	return stretch->position + (address - stretch->address);
}

static void mark(struct sweep *sweep, uint64_t address, enum mark mark)
{
	uint32_t position = position_of(sweep, address);

	if (position != NO_POSITION)
		sweep->marks[position] |= mark;
}

/*
 * Any word of data or of a relocation may point to code. Most files have a few hundred bytes
 * without CFI, so the reading is kept in proportion.
 */
static void mark_pointers(struct sweep *sweep, const struct elf_file *file)
{
	static const char *const names[] = { ".rela.dyn", ".data.rel.ro", ".data", ".rodata" };
	size_t count = ARRAY_SIZE(names) - !sweep->is_at_fixed_address;
	uint64_t buffer[1024];

	for (size_t i = 0; i < count; i++) {
		GElf_Shdr header = elf_file_section(file, names[i]).header;
		uint64_t size = MIN(header.sh_size, DATA_PER_CODE_BYTE * sweep->graph->byte_count);

		for (uint64_t done = 0; done < size; done += sizeof(buffer)) {
			struct cursor words = elf_file_read(file, header.sh_addr + done, buffer,
							    MIN(size - done, sizeof(buffer)));

			while (words.left)
				mark(sweep, cursor_u64(&words), MARK_POINTED_TO);
		}
	}
}

static bool names_link(const struct frame_abi *abi, const struct frame_effect *effect)
{
	return abi->link_register != REGISTER_NONE &&
	       (effect->first == abi->link_register || effect->second == abi->link_register ||
		(effect->clobbers & register_bit(abi->link_register)));
}

/* How much of an instruction's `length` comes before the next start of a function. */
static size_t length_in_step(const uint8_t *marks, size_t length)
{
	uint64_t following;

	memcpy(&following, marks + 1, sizeof(following));
	if (length <= sizeof(following) && !(following & MARKS_IN_STEP * EVERY_BYTE))
		return length;
	for (size_t i = 1; i < length; i++) {
		if (marks[i] & MARKS_IN_STEP)
			return i;
	}
	return length;
}

static void decode_in_step(const struct sweep *sweep, const struct stretch *stretch,
			   uint32_t offset, struct frame_effect *effect)
{
	uint32_t position = stretch->position + offset;
	struct cursor code = cursor_over(sweep->graph->bytes + position, stretch->size - offset);

	effect_decoder_decode(sweep->graph->decoder, code, stretch->address + offset, effect);
	code.left = length_in_step(sweep->marks + position, effect->length);
	if (code.left < effect->length)
		effect_decoder_decode(sweep->graph->decoder, code, stretch->address + offset,
				      effect);
}

static void mark_system_call(struct sweep *sweep, uint64_t address,
			     const struct frame_effect *before)
{
	const struct frame_abi *abi = sweep->graph->abi;

	if (before->action != ACTION_SET || before->first != abi->system_call_number)
		return;
	if (before->constant == abi->system_calls.sigreturn)
		mark(sweep, address - before->length, MARK_SIGRETURN);
	if (before->constant == abi->system_calls.sigreturn ||
	    before->constant == abi->system_calls.exit)
		mark(sweep, address, MARK_ENDS_THREAD);
}

static void mark_stretch(struct sweep *sweep, const struct stretch *stretch)
{
	struct frame_effect effects[2] = {};

	for (uint32_t offset = 0, turn = 0; offset < stretch->size; turn ^= 1) {
		struct frame_effect *effect = &effects[turn];

		decode_in_step(sweep, stretch, offset, effect);
		if (effect->flow == FLOW_NEXT && effect->action != ACTION_PADDING &&
		    !names_link(sweep->graph->abi, effect))
			sweep->plain_lengths[stretch->position + offset] = effect->length;
		if (effect->target == TARGET_DIRECT)
			mark(sweep, effect->constant,
			     effect->flow == FLOW_CALL ? MARK_CALLED : MARK_JUMPED_TO);
		else if (effect->action == ACTION_TAKE_ADDRESS)
			mark(sweep, effect->constant, MARK_TAKEN);
		else if (effect->action == ACTION_SET && sweep->is_at_fixed_address)
			mark(sweep, effect->constant, MARK_POINTED_TO);
		else if (effect->flow == FLOW_SYSTEM_CALL)
			mark_system_call(sweep, stretch->address + offset, &effects[!turn]);
		offset += effect->length;
	}
}

static struct code_block *start_block(struct sweep *sweep, const struct stretch *stretch,
				      uint32_t offset, bool is_padding)
{
	uint8_t marks = sweep->marks[stretch->position + offset];

	vector_push(&sweep->targets, 0);
	vector_push(&sweep->graph->blocks,
		    (struct code_block){
			    .address = stretch->address + offset,
			    .position = stretch->position + offset,
			    .target = NO_BLOCK,
			    .has_symbol = marks & MARK_SYMBOL,
			    .is_called = marks & MARK_CALLED,
			    .is_taken = marks & (MARK_TAKEN | MARK_POINTED_TO),
			    .is_jumped_to = marks & MARK_JUMPED_TO,
			    .is_sigreturn = marks & MARK_SIGRETURN,
			    .is_adjacent = offset,
			    .is_padding = is_padding,
		    });
	return vector_last(&sweep->graph->blocks);
}

/* A run of padding is one block, which traps if any of it does. */
static void cut_stretch(struct sweep *sweep, const struct stretch *stretch)
{
	struct code_block *block = NULL;
	struct frame_effect effect;
	bool has_used_link = false;

	for (uint32_t offset = 0; offset < stretch->size; offset += effect.length) {
		uint32_t position = stretch->position + offset;
		uint8_t marks = sweep->marks[position],
			plain_length = sweep->plain_lengths[position];

		if (plain_length)
			effect = frame_effect_blank(
				length_in_step(sweep->marks + position, plain_length), ACTION_NONE);
		else
			decode_in_step(sweep, stretch, offset, &effect);

		bool is_padding = effect.action == ACTION_PADDING;

		if (!block || (marks & MARKS_STARTING_BLOCK) ||
		    (block->is_padding ? !is_padding : block->flow != FLOW_NEXT)) {
			if (sweep->graph->blocks.count == MAX_BLOCKS)
				return;
			block = start_block(sweep, stretch, offset, is_padding);
			has_used_link = false;
		}
		if (!has_used_link && names_link(sweep->graph->abi, &effect)) {
			has_used_link = true;
			block->saves_link = effect.action == ACTION_STORE;
		}
		block->size += effect.length;
		if (effect.flow == FLOW_NEXT ||
		    (effect.flow == FLOW_SYSTEM_CALL && !(marks & MARK_ENDS_THREAD)))
			continue;
		block->flow = effect.flow == FLOW_SYSTEM_CALL ? FLOW_TRAP : effect.flow;
		block->is_invalid = effect.action == ACTION_INVALID;
		block->target_kind = effect.target;
		*vector_last(&sweep->targets) = effect.constant;
	}
}

/* For each granule of the code, the first block that starts in it or later. */
static uint32_t *index_blocks(const struct code_graph *graph)
{
	size_t count = graph->byte_count / INDEX_GRANULE + 1;
	uint32_t *index = xcalloc(count, sizeof(*index)), block = 0;

	for (size_t granule = 0; granule < count; granule++) {
		while (block < graph->blocks.count &&
		       graph->blocks.items[block].position < granule * INDEX_GRANULE)
			block++;
		index[granule] = block;
	}
	return index;
}

static uint32_t block_starting_at(const struct code_graph *graph, const uint32_t *index,
				  uint32_t position)
{
	uint32_t block = position == NO_POSITION ? NO_BLOCK : index[position / INDEX_GRANULE];

	for (; block < graph->blocks.count && graph->blocks.items[block].position <= position;
	     block++) {
		if (graph->blocks.items[block].position == position)
			return block;
	}
	return NO_BLOCK;
}

/* Returns the number of distinct callees. */
static size_t link_blocks(const struct sweep *sweep)
{
	AUTO_FREE uint32_t *index = index_blocks(sweep->graph);
	AUTO_INTERNER callees = {};

	for (size_t i = 0; i < sweep->targets.count; i++) {
		struct code_block *block = &sweep->graph->blocks.items[i];
		uint64_t target = sweep->targets.items[i];

		if (block->target_kind == TARGET_COMPUTED)
			continue;

		uint32_t position = block->target_kind == TARGET_DIRECT ?
					    position_of(sweep, target) :
					    NO_POSITION;

		block->target = block_starting_at(sweep->graph, index, position);
		if (block->flow == FLOW_CALL)
			block->callee = interner_add(&callees, &target, sizeof(target)) + 1;
		else
			block->jumps_outside = position == NO_POSITION;
	}
	return interner_count(&callees);
}

struct code_graph *code_graph_create(const struct elf_file *file, const struct frame_abi *abi,
				     const struct code_outline *outline)
{
	struct code_graph *graph = xcalloc(1, sizeof(*graph));
	struct sweep sweep = { .graph = graph,
			       .is_at_fixed_address = file->header.e_type == ET_EXEC };

	graph->abi = abi;
	read_code(&sweep, file, outline);
	graph->decoder = effect_decoder_create(abi->machine, graph->byte_count);
	vector_for_each(start, &outline->function_starts)
		mark(&sweep, *start, MARK_SYMBOL);
	mark_pointers(&sweep, file);
	vector_for_each(stretch, &sweep.stretches)
		mark_stretch(&sweep, stretch);
	vector_for_each(stretch, &sweep.stretches)
		cut_stretch(&sweep, stretch);
	return_odds_estimate(graph, link_blocks(&sweep) + 1);
	vector_deinit(&sweep.stretches);
	vector_deinit(&sweep.targets);
	free(sweep.marks);
	free(sweep.plain_lengths);
	return graph;
}

void code_graph_destroy(struct code_graph *graph)
{
	if (!graph)
		return;
	effect_decoder_destroy(graph->decoder);
	vector_deinit(&graph->blocks);
	free(graph->bytes);
	free(graph);
}

uint32_t code_graph_block_at(const struct code_graph *graph, uint64_t address)
{
	size_t rank = vector_rank(&graph->blocks, address);

	return rank && address - graph->blocks.items[rank - 1].address <
				       graph->blocks.items[rank - 1].size ?
		       rank - 1 :
		       NO_BLOCK;
}
