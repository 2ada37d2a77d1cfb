#include "binary/symbols/stubs.h"

#include "binary/decode/instruction.h"

/* DWARF register numbers. */
enum {
	RBP = 6,
	RSP = 7,
	R11 = 11
};

#define MAX_STUB_BYTES 16
#define ENDBR64_BYTES 4

/* The first instructions at an address. Any beyond the bytes that were read are all zeroes. */
struct stub_code {
	struct instruction instructions[5];
};

/* Leaves out an endbr64 at the start. */
static struct stub_code decode_stub(const struct elf_file *file, uint64_t start, uint64_t size)
{
	uint8_t bytes[MAX_STUB_BYTES];
	struct stub_code stub = {};
	AUTO(decoder) decoder = NULL;
	AUTO(error) error = decoder_create(EM_X86_64, &decoder);

	if (error || file->header.e_machine != EM_X86_64)
		return stub;

	struct cursor code = elf_file_read(file, start, bytes, MIN(size, sizeof(bytes)));

	for (size_t count = 0; code.left && count < ARRAY_SIZE(stub.instructions);) {
		struct instruction next =
			decoder_decode(decoder, code, start + (code.next - bytes));
		bool is_endbr64 = next.address == start && next.operation == OPERATION_NOTHING &&
				  next.length == ENDBR64_BYTES;

		if (!is_endbr64)
			stub.instructions[count++] = next;
		cursor_take(&code, next.length);
	}
	return stub;
}

static bool is_move(const struct instruction *instruction, register_set inputs, register_set writes)
{
	return instruction->operation == OPERATION_MOVE && instruction->inputs == inputs &&
	       instruction->writes == writes;
}

static bool decode_entry(const struct elf_file *file, uint64_t start, struct plt_stub *stub)
{
	const struct stub_code code = decode_stub(file, start, MAX_STUB_BYTES);
	const struct instruction *jump = code.instructions;

	/* mold first puts the entry's index in %r11d. */
	if (is_move(jump, 0, register_bit(R11)))
		jump++;
	if (jump->flow != FLOW_JUMP || !jump->memory[0].pc_relative)
		return false;
	*stub = (struct plt_stub){ start, jump->memory[0].displacement };
	return true;
}

/* Entries are 8 or 16 bytes, and sh_entsize does not reliably say which. */
bool stub_decode_plt(const struct elf_file *file, uint64_t section, uint64_t address,
		     struct plt_stub *stub)
{
	return decode_entry(file, address - (address - section) % 8, stub) ||
	       decode_entry(file, address - (address - section) % 16, stub);
}

bool stub_decode_jump(const struct elf_file *file, uint64_t start, uint64_t size, uint64_t *target)
{
	const register_set rbp = register_bit(RBP), rsp = register_bit(RSP);
	const struct stub_code code = decode_stub(file, start, size);
	const struct instruction *next = code.instructions;

	/* With frame pointers, it may make a frame and drop it at once: push, mov, pop. */
	if (is_move(&next[0], rbp | rsp, rsp) && is_move(&next[1], rsp, rbp) &&
	    is_move(&next[2], rsp, rbp | rsp))
		next += 3;
	*target = next->target;
	return next->flow == FLOW_JUMP && next->target;
}
