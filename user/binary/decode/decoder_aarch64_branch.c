#include "binary/decode/decoder_aarch64_branch.h"

/* br, blr and ret, with or without pointer authentication. */
static void decode_register_branch(uint32_t word, struct instruction *instruction)
{
	uint32_t kind = word_bits(word, 22, 21);

	instruction->flow = kind == 0 ? FLOW_JUMP : kind == 1 ? FLOW_CALL : FLOW_RETURN;
	instruction->inputs = word_register(word, 5) ?: register_bit(AARCH64_LINK_REGISTER);
}

bool aarch64_decode_branch(uint32_t word, struct instruction *instruction)
{
	uint64_t address = instruction->address;

	if (word_bits(word, 30, 26) == 0x05) { /* b, bl */
		instruction->flow = word_bit(word, 31) ? FLOW_CALL : FLOW_JUMP;
		instruction->target = address + word_signed_bits(word, 25, 0) * AARCH64_WORD_BYTES;
	} else if (word_bits(word, 30, 26) == 0x0d) { /* cbz, tbz and their opposites */
		instruction->flow = FLOW_CONDITIONAL;
		instruction->inputs = word_register(word, 0);
		instruction->target =
			address + word_signed_bits(word, word_bit(word, 25) ? 18 : 23, 5) *
					  AARCH64_WORD_BYTES;
	} else if (word_bits(word, 31, 24) == 0x54) { /* b.cond */
		instruction->flow = FLOW_CONDITIONAL;
		instruction->inputs = register_bit(REGISTER_FLAGS);
		instruction->target = address + word_signed_bits(word, 23, 5) * AARCH64_WORD_BYTES;
	} else if (word_bits(word, 31, 25) == 0x6b) {
		decode_register_branch(word, instruction);
	} else if (word_bits(word, 31, 24) == 0xd4) { /* svc, brk */
		instruction->flow = word_bits(word, 23, 21) ? FLOW_TRAP : FLOW_SYSTEM_CALL;
	} else if (!word_bits(word, 31, 16)) { /* udf */
		instruction->flow = FLOW_TRAP;
	}
	if (instruction->flow == FLOW_CALL)
		instruction->writes = register_bit(AARCH64_LINK_REGISTER);
	return instruction->flow != FLOW_NEXT;
}
