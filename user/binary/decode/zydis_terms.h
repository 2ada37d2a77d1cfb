/* Private to the x86-64 decoders: Zydis's registers and kinds of branch, in our terms. */
#pragma once

#include <Zydis/Zydis.h>

#include "binary/decode/instruction.h"

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8,
	R9,
	R10,
	R11
};

/* Of the whole register that `name` is a part of. The x87 stack's are REGISTER_NONE. */
uint8_t zydis_register_number(ZydisRegister name);

enum control_flow zydis_control_flow(const ZydisDecodedInstruction *head);
