/* Private to the arm64 decoders: branches, system calls and traps, read from their bits. */
#pragma once

#include "binary/decode/decoder_aarch64_memory.h"

/* Returns false for any other word. The instruction's address must be set. */
bool aarch64_decode_branch(uint32_t word, struct instruction *instruction);
