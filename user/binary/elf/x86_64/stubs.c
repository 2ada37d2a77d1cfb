#include "binary/elf/stubs.h"

#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define MOV_TO_R11D "\x41\xbb"
#define BND_PREFIX "\xf2"
#define JMP_INDIRECT "\xff\x25"
#define JMP_NEAR "\xe9"
#define JMP_SHORT "\xeb"
#define PUSH_RBP "\x55"
#define MOV_RSP_TO_RBP "\x48\x89\xe5"
#define POP_RBP "\x5d"

static bool skip(struct cursor *code, const char *bytes)
{
	return cursor_starts_with(*code, bytes, strlen(bytes)) && cursor_take(code, strlen(bytes));
}

static bool decode_entry(const struct elf_file *file, uint64_t start, struct plt_stub *stub)
{
	uint8_t bytes[16];
	struct cursor code = elf_file_read(file, start, bytes, sizeof(bytes));

	skip(&code, ENDBR64);
	if (skip(&code, MOV_TO_R11D)) /* mold passes the entry's index so */
		cursor_u32(&code);
	skip(&code, BND_PREFIX);
	if (!skip(&code, JMP_INDIRECT))
		return false;

	int32_t displacement = (int32_t)cursor_u32(&code);

	*stub = (struct plt_stub){ start, start + (code.next - bytes) + displacement };
	return !code.failed;
}

/* Entries are 8 or 16 bytes, and sh_entsize does not reliably say which. */
bool stub_decode_plt(const struct elf_file *file, uint64_t section, uint64_t address,
		     struct plt_stub *stub)
{
	return file->header.e_machine == EM_X86_64 &&
	       (decode_entry(file, address - (address - section) % 8, stub) ||
		decode_entry(file, address - (address - section) % 16, stub));
}

bool stub_decode_jump(const struct elf_file *file, uint64_t start, uint64_t size, uint64_t *target)
{
	uint8_t bytes[16];
	struct cursor code = elf_file_read(file, start, bytes, MIN(size, sizeof(bytes)));
	int32_t displacement;

	skip(&code, ENDBR64);
	if (skip(&code, PUSH_RBP MOV_RSP_TO_RBP) && !skip(&code, POP_RBP))
		return false;
	if (skip(&code, JMP_NEAR))
		displacement = (int32_t)cursor_u32(&code);
	else if (skip(&code, JMP_SHORT))
		displacement = (cursor_u8(&code) ^ 0x80) - 0x80;
	else
		return false;
	*target = start + (code.next - bytes) + displacement;
	return file->header.e_machine == EM_X86_64 && !code.failed;
}
