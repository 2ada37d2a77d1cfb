/* Recognises code that only passes control on. Each architecture has its own stubs.c. */
#pragma once

#include "binary/elf/elf_file.h"

struct plt_stub {
	uint64_t start;
	uint64_t slot; /* the GOT entry that it jumps through */
};

/* Decodes the stub around `address`, which lies in the PLT section that starts at `section`. */
bool stub_decode_plt(const struct elf_file *file, uint64_t section, uint64_t address,
		     struct plt_stub *stub);

/* Whether the function does no work of its own before it jumps to `target`. */
bool stub_decode_jump(const struct elf_file *file, uint64_t start, uint64_t size, uint64_t *target);
