#include "binary/decode/instruction.h"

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
