#include "binary/decode/instruction.h"

#include <elf.h>

#include "binary/decode/decoder.h"

bool memory_is_same_place(const struct memory_operand *a, const struct memory_operand *b)
{
	return a->base == b->base && a->index == b->index && a->scale == b->scale &&
	       a->displacement == b->displacement && a->segment == b->segment;
}

register_set instruction_address_registers(const struct instruction *instruction)
{
	register_set registers = 0;

	for (unsigned int i = 0; i < instruction->memory_count; i++)
		registers |= register_bit(instruction->memory[i].base) |
			     register_bit(instruction->memory[i].index);
	return registers;
}

const struct memory_operand *instruction_load(const struct instruction *instruction)
{
	for (unsigned int i = 0; i < instruction->memory_count; i++) {
		if (instruction->memory[i].reads)
			return &instruction->memory[i];
	}
	return NULL;
}

const struct memory_operand *instruction_store(const struct instruction *instruction)
{
	for (unsigned int i = 0; i < instruction->memory_count; i++) {
		if (instruction->memory[i].writes)
			return &instruction->memory[i];
	}
	return NULL;
}

const struct memory_operand *instruction_atomic(const struct instruction *instruction)
{
	return instruction->memory[0].atomic ? &instruction->memory[0] : NULL;
}

bool mnemonic_is_among(const char *mnemonic, const char *stems)
{
	while (*stems) {
		size_t length = strcspn(stems, " $");

		if (*stems == *mnemonic && !strncmp(mnemonic, stems, length) &&
		    (stems[length] != '$' || !mnemonic[length]))
			return true;
		stems += length + strspn(stems + length, " $");
	}
	return false;
}

enum operation mnemonic_operation(const char *mnemonic, const struct mnemonic_family *families,
				  size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (mnemonic_is_among(mnemonic, families[i].stems))
			return families[i].operation;
	}
	return OPERATION_OTHER;
}

struct error *decoder_create(unsigned int machine, struct decoder **result)
{
	if (machine == EM_AARCH64)
		return decoder_aarch64_create(result);
	if (machine != EM_X86_64)
		return error_create("its code is neither x86-64 nor arm64");
	*result = decoder_x86_64_create();
	return NULL;
}

void decoder_destroy(struct decoder *decoder)
{
	if (decoder && decoder->deinit)
		decoder->deinit(decoder);
	free(decoder);
}

const struct calling_convention *decoder_convention(const struct decoder *decoder)
{
	return &decoder->convention;
}

struct instruction decoder_decode(struct decoder *decoder, struct cursor code, uint64_t address)
{
	struct instruction instruction = { .address = address };

	decoder->decode(decoder, code, &instruction);
	if (instruction.flow != FLOW_NEXT)
		instruction.operation = OPERATION_BRANCH;
	for (unsigned int i = 0; i < instruction.memory_count; i++) {
		struct memory_operand *memory = &instruction.memory[i];

		memory->overwrites_address = instruction.writes & (register_bit(memory->base) |
								   register_bit(memory->index));
	}
	return instruction;
}

struct instruction_text decoder_format(struct decoder *decoder, struct cursor code,
				       uint64_t address, enum assembly_syntax syntax)
{
	struct instruction_text text = { "(bad)" };

	decoder->format(decoder, code, address, syntax, &text);
	return text;
}
