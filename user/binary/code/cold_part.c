#include "binary/code/cold_part.h"

#include <dwarf.h>

#include "binary/decode/frame_effect.h"

#define MAX_FUNCTION_BYTES (1 << 20)

static uint64_t find_branch_out(const struct elf_file *file, struct code_range function)
{
	size_t size = MIN(function.end - function.start, MAX_FUNCTION_BYTES);
	AUTO_FREE uint8_t *bytes = xcalloc(size + 1, 1);
	AUTO(effect_decoder) decoder = effect_decoder_create(file->header.e_machine, size);
	struct cursor code = elf_file_read(file, function.start, bytes, size);
	struct frame_effect effect;

	for (uint64_t address = function.start; code.left; address += effect.length) {
		effect_decoder_decode(decoder, code, address, &effect);
		cursor_take(&code, effect.length);
		if (effect.flow == FLOW_CONDITIONAL && effect.target == TARGET_DIRECT &&
		    effect.constant - function.start >= function.end - function.start)
			return effect.constant;
	}
	return 0;
}

/* .eh_frame_hdr, in the one encoding that linkers use. Its entries are sorted by `start`. */
struct index_header {
	uint8_t version, pointer_encoding, count_encoding, entry_encoding;
	int32_t frames;
	uint32_t count;
};

struct index_entry {
	int32_t start, description; /* from the start of the header */
};

static uint64_t function_start(const struct elf_file *file, uint64_t index, uint64_t number)
{
	struct index_entry entry = {};

	elf_file_read(file, index + sizeof(struct index_header) + number * sizeof(entry), &entry,
		      sizeof(entry));
	return index + entry.start;
}

struct code_range indexed_function_at(const struct elf_file *file, uint64_t target)
{
	uint64_t low = 0;
	struct index_header header = {};
	GElf_Phdr index;

	if (!target || !elf_file_program_header(file, PT_GNU_EH_FRAME, &index))
		return (struct code_range){};
	elf_file_read(file, index.p_vaddr, &header, sizeof(header));
	if (header.entry_encoding != (DW_EH_PE_datarel | DW_EH_PE_sdata4))
		return (struct code_range){};
	for (uint64_t high = header.count; high - low > 1;) {
		uint64_t middle = (low + high) / 2;

		*(function_start(file, index.p_vaddr, middle) <= target ? &low : &high) = middle;
	}
	if (low + 1 >= header.count)
		return (struct code_range){};
	return (struct code_range){ function_start(file, index.p_vaddr, low),
				    function_start(file, index.p_vaddr, low + 1) };
}

struct code_range cold_part_of(const struct elf_file *file, struct code_range function)
{
	return indexed_function_at(file, find_branch_out(file, function));
}
