#include "binary/symbols/stubs.h"

#include "binary/elf/aarch64/encoding.h"

#define MAX_ENTRY_BYTES 24

static uint32_t word_at(const struct elf_file *file, uint64_t address)
{
	uint32_t word;
	struct cursor code = elf_file_read(file, address, &word, sizeof(word));

	return cursor_u32(&code);
}

/* An entry is [bti c] adrp x16; ldr x17; add x16; [autia1716] br x17. */
bool stub_decode_plt(const struct elf_file *file, uint64_t section, uint64_t address,
		     struct plt_stub *stub)
{
	uint64_t at = address & ~UINT64_C(3);

	if (file->header.e_machine != EM_AARCH64)
		return false;
	if (word_at(file, at) == BTI_C)
		at += 4;
	while (!IS_ADRP_X16(word_at(file, at))) {
		at -= 4;
		if (at < section || address - at >= MAX_ENTRY_BYTES || word_at(file, at) == BR_X17)
			return false;
	}

	uint32_t adrp = word_at(file, at), load = word_at(file, at + 4);
	int64_t pages = sign_extend((adrp >> 5 & 0x7ffff) << 2 | (adrp >> 29 & 3), 21);

	stub->start = word_at(file, at - 4) == BTI_C ? at - 4 : at;
	stub->slot = (at & ~UINT64_C(0xfff)) + pages * 4096 + (load >> 10 & 0xfff) * 8;
	return IS_LDR_X17_FROM_X16(load);
}

bool stub_decode_jump(const struct elf_file *file, uint64_t start, uint64_t size, uint64_t *target)
{
	uint64_t at = word_at(file, start) == BTI_C ? start + 4 : start;
	uint32_t word = word_at(file, at);

	*target = at + sign_extend(word, 26) * 4;
	return file->header.e_machine == EM_AARCH64 && at - start < size && IS_BRANCH(word);
}
