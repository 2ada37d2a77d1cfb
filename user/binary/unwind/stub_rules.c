#include "binary/unwind/stub_rules.h"

#include "binary/decode/frame_effect.h"
#include "binary/flow/code_outline.h"

#define MAX_SECTION_BYTES (16UL << 20)
/* Whatever their number, stubs are made of a few kinds of instruction. */
#define VARIED_BYTES 256

/*
 * On x86-64, a lazy stub pushes its index and jumps to the section's header, which pushes a word
 * from memory. mold's header pushes both.
 */
static bool is_entered_after_push(const struct frame_effect *first)
{
	return !UNWIND_HAS_LINK_REGISTER && first->action == ACTION_STORE &&
	       first->first == REGISTER_NONE;
}

/* A stub is a straight run of instructions up to a jump, and changes the stack only by pushing. */
static void describe_section(struct unwind_builder *builder, struct effect_decoder *decoder,
			     struct cursor code, uint64_t start)
{
	struct frame_effect effect;
	int32_t depth = 0;

	for (uint64_t address = start; code.left; address += effect.length) {
		effect_decoder_decode(decoder, code, address, &effect);
		cursor_take(&code, effect.length);
		if (address == start && is_entered_after_push(&effect))
			depth = -effect.step;
		if (effect.flow != FLOW_TRAP)
			unwind_builder_add(builder, address, address + effect.length,
					   unwind_rule_at_depth(depth));
		if (effect.flow != FLOW_NEXT || abs(depth) > INT16_MAX)
			depth = 0;
		else if (effect.stepped == UNWIND_STACK_POINTER)
			depth -= effect.step;
	}
}

void stub_rules_describe(struct unwind_builder *builder, const struct elf_file *file)
{
	AUTO(effect_decoder) decoder = effect_decoder_create(UNWIND_ELF_MACHINE, VARIED_BYTES);

	for (const char *const *name = code_outline_stub_sections; *name; name++) {
		struct elf_section section = elf_file_section(file, *name);

		if (section.header.sh_size <= MAX_SECTION_BYTES)
			describe_section(builder, decoder, elf_file_section_bytes(file, section),
					 section.header.sh_addr);
	}
}
