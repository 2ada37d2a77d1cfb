#include "binary/flow/frame_abi.h"

#include <elf.h>

#include "binary/decode/instruction.h"

static const struct frame_abi abis[] = {
	{
		.machine = EM_X86_64,
		.stack_pointer = 7,
		.link_register = REGISTER_NONE,
		.saved = { 6, 3, 12, 13, 14, 15 },
		.scratch = 0x0f37,
		.arguments = { 5, 4 },
		.result = 0,
		.probe_size = 0,
		.system_call_number = 0,
		.system_calls = { .sigreturn = 15, .clone = 56, .clone3 = 435, .exit = 60 },
	},
	{
		.machine = EM_AARCH64,
		.stack_pointer = 31,
		.link_register = 30,
		.saved = { 29, 19, 20, 21, 22, 23 },
		.scratch = 0x4007ffff,
		.arguments = { 0, 1 },
		.result = 0,
		.probe_size = REGISTER_NONE,
		.system_call_number = 8,
		.system_calls = { .sigreturn = 139, .clone = 220, .clone3 = 435, .exit = 93 },
	},
};

const struct frame_abi *frame_abi_of(unsigned int machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(abis); i++) {
		if (abis[i].machine == machine)
			return &abis[i];
	}
	return NULL;
}
