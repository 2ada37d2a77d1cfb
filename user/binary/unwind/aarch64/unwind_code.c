/* Unwind rules read off arm64 instructions, for code that comes without CFI, as the vDSO does. */
#include <dwarf.h>

#include "binary/elf/aarch64/encoding.h"
#include "binary/unwind/aarch64/frame_flow.h"
#include "binary/unwind/unwind_builder.h"

#define FUNCTION_ALIGNMENT 16
#define MAX_STUB_SECTION_BYTES (16UL << 20)
/* The dynamic linker's entry code is under 100 bytes long. */
#define MAX_ENTRY_BYTES 128
#define MAX_CLONE_TAIL_BYTES 64

struct code {
	uint64_t address;
	size_t count;
	uint32_t *words;
};

static void code_deinit(struct code *code)
{
	free(code->words);
}

#define AUTO_CODE CLEANUP(code_deinit) struct code

static struct code read_code(const struct elf_file *file, uint64_t start, uint64_t end)
{
	struct code code = { .address = roundup(start, INSTRUCTION_BYTES) };
	size_t room = (MAX(end, code.address) - code.address) / INSTRUCTION_BYTES;

	/* One more, which stays zero, so that any instruction has a next. */
	code.words = xcalloc(room + 1, INSTRUCTION_BYTES);
	code.count = elf_file_read(file, code.address, code.words, room * INSTRUCTION_BYTES).left /
		     INSTRUCTION_BYTES;
	return code;
}

static void add_rule(struct unwind_builder *builder, const struct code *code, size_t from,
		     size_t to, struct unwind_rule rule)
{
	if (from < to)
		unwind_builder_add(builder, code->address + from * INSTRUCTION_BYTES,
				   code->address + to * INSTRUCTION_BYTES, rule);
}

struct unwind_rule unwind_rule_at_depth(int32_t depth)
{
	return (struct unwind_rule){
		.kind = UNWIND_PLAIN,
		.flags = UNWIND_RETURN_IN_REGISTER,
		.cfa_register = UNWIND_STACK_POINTER,
		.cfa_offset = depth,
		.return_offset = UNWIND_RETURN_ADDRESS,
	};
}

/* No stub changes the link register. Only those for lazy binding push anything: one pair. */
static void describe_stub_section(struct unwind_builder *builder, const struct code *code)
{
	int32_t depth = 0;
	size_t from = 0;

	for (size_t i = 0; i < code->count; i++) {
		if (depth ? !IS_REGISTER_BRANCH(code->words[i]) : !IS_PUSH_PAIR(code->words[i]))
			continue;
		add_rule(builder, code, from, i + 1, unwind_rule_at_depth(depth));
		from = i + 1;
		depth = depth ? 0 : 16;
	}
	add_rule(builder, code, from, code->count, unwind_rule_at_depth(depth));
}

/*
 * A new thread returns from clone() on a stack of its own, while the CFI there still describes its
 * parent. The code that it then branches to comes next, and says that it has no caller.
 */
static void describe_clone(struct unwind_builder *builder, const struct elf_file *file,
			   const struct cfi_function *next)
{
	static const uint8_t no_caller[] = { DW_CFA_undefined, UNWIND_RETURN_ADDRESS };
	struct unwind_rule rule = unwind_rule_at_depth(0);

	if (!cursor_starts_with(cursor_over(next->program, next->program_size), no_caller, 2))
		return;

	AUTO_CODE code =
		read_code(file, next->start - MIN(next->start, MAX_CLONE_TAIL_BYTES), next->start);

	rule.flags |= UNWIND_ENTRY_IN_CHILD;
	for (size_t i = 2; i < code.count; i++) {
		if (code.words[i - 1] == SVC_0 &&
		    (code.words[i - 2] == MOV_X8_CLONE || code.words[i - 2] == MOV_X8_CLONE3))
			add_rule(builder, &code, i, MIN(i + 2, code.count), rule);
	}
}

/*
 * glibc's CFI for lazy binding speaks of the pair that the PLT has pushed only from the second
 * instruction on, which is where cfi_row_to_rule() can tell.
 */
static void describe_resolver(struct unwind_builder *builder, const struct cfi_function *function)
{
	static const uint8_t return_address_above[] = { DW_CFA_advance_loc | 1,
							DW_CFA_offset_extended_sf,
							UNWIND_RETURN_ADDRESS, 0x7f /* CFA + 8 */ };

	if (cursor_starts_with(cursor_over(function->program, function->program_size),
			       return_address_above, sizeof(return_address_above)))
		unwind_builder_add(builder, function->start, function->start + INSTRUCTION_BYTES,
				   unwind_rule_at_depth(16));
}

void unwind_describe_stubs(struct unwind_builder *builder, const struct elf_file *file,
			   const struct cfi *cfi)
{
	static const char *const names[] = { ".plt", ".plt.got", ".iplt" };

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		GElf_Shdr header = elf_file_section(file, names[i]).header;

		if (header.sh_size > MAX_STUB_SECTION_BYTES)
			continue;

		AUTO_CODE code = read_code(file, header.sh_addr, header.sh_addr + header.sh_size);

		describe_stub_section(builder, &code);
	}
	vector_for_each(function, &cfi->functions) {
		describe_clone(builder, file, function);
		describe_resolver(builder, function);
	}
}

/* A static PIE and the dynamic linker look like libraries, so their code has to tell. */
static bool is_entry_point(const struct elf_file *file, const struct code *code)
{
	uint32_t first = code->words[code->words[0] == BTI_C];

	return code->address == file->header.e_entry &&
	       (elf_file_is_program(file) || first == MOV_X29_0 || first == MOV_X0_SP);
}

/*
 * For code that no known function leads to. Its frame pointer is its own from where it is set until
 * it is restored, and wherever it makes a call. Elsewhere, following it would skip the caller.
 */
static struct unwind_rule guess_rule(uint32_t word, bool *has_frame)
{
	bool can_guess = *has_frame || IS_CALL(word);

	*has_frame = IS_ADD_X29_SP(word) || IS_CALL(word) ||
		     (*has_frame && !IS_LDP_X29_X30(word) && !IS_REGISTER_BRANCH(word) &&
		      !IS_BRANCH(word));
	return (struct unwind_rule){ .kind = can_guess ? UNWIND_GUESS : UNWIND_BLIND };
}

static bool is_sigreturn(const uint32_t *words)
{
	return words[0] == MOV_X8_RT_SIGRETURN && words[1] == SVC_0;
}

static void describe_code(struct unwind_builder *builder, const struct unwind_gap *gap,
			  const struct code *code)
{
	AUTO(frame_flow) flow = frame_flow_create(code->words, code->count);
	size_t count = MIN(code->count, (gap->end - code->address) / INSTRUCTION_BYTES);
	bool has_frame = false;

	if (gap->starts_function)
		frame_flow_enter(flow, 0);
	for (size_t i = 0; i < count; i++) {
		struct unwind_rule guess = guess_rule(code->words[i], &has_frame), rule;

		if (!frame_flow_rule(flow, i, &rule))
			rule = guess;
		/* From the instruction before, since a return address is looked up less one. */
		if (is_sigreturn(&code->words[i]) || is_sigreturn(&code->words[i + 1]) ||
		    (i && is_sigreturn(&code->words[i - 1])))
			rule = (struct unwind_rule){ .kind = UNWIND_SIGNAL };
		add_rule(builder, code, i, i + 1, rule);
	}
}

/* Between a return and the next function, giving it their rule saves a read and two rows. */
static bool is_padding(const struct unwind_gap *gap)
{
	return gap->end - gap->start < FUNCTION_ALIGNMENT && !gap->starts_function &&
	       gap->before.kind == UNWIND_PLAIN &&
	       !memcmp(&gap->before, &gap->after, sizeof(gap->before));
}

void unwind_describe_gap(struct unwind_builder *builder, const struct elf_file *file,
			 const struct unwind_gap *gap)
{
	if (is_padding(gap)) {
		unwind_builder_add(builder, gap->start, gap->end, gap->before);
		return;
	}

	/* A little more than the gap, to see a signal trampoline that has a symbol of its own. */
	AUTO_CODE code = read_code(file, gap->start, gap->end + 2 * INSTRUCTION_BYTES);

	if (!code.count || code.address >= gap->end)
		return;
	if (is_entry_point(file, &code))
		unwind_builder_add(builder, gap->start, MIN(gap->end, gap->start + MAX_ENTRY_BYTES),
				   (struct unwind_rule){ .kind = UNWIND_ENTRY });
	else
		describe_code(builder, gap, &code);
}
