/*
 * Unless told that the CPU has Armv8.1's atomics, GCC and Clang make each atomic operation on arm64
 * a call to a helper such as __aarch64_ldadd8_relax. To the programmer that call is the operation.
 */
#pragma once

#include "base/text.h"
#include "binary/decode/instruction.h"

/* OPERATION_UNKNOWN for any other function. */
static inline enum operation atomic_helper_operation(const char *name)
{
	if (!text_starts_with(name, "__aarch64_"))
		return OPERATION_UNKNOWN;
	name += strlen("__aarch64_");
	return text_starts_with(name, "ldadd") ? OPERATION_ADD :
	       text_starts_with(name, "ld")    ? OPERATION_LOGIC :
	       text_starts_with(name, "swp")   ? OPERATION_EXCHANGE :
	       text_starts_with(name, "cas")   ? OPERATION_COMPARE_EXCHANGE :
						 OPERATION_UNKNOWN;
}
