/* Unwind rules read off x86-64 instructions, for the well-known code that comes without CFI. */
#include "binary/unwind/unwind_builder.h"

#define FUNCTION_ALIGNMENT 16
#define MAX_STUB_SECTION_BYTES (16UL << 20)
/* A prologue further into a gap than this is not looked for. */
#define EXAMINED_BYTES 4096
/* The dynamic linker's entry code is about 60 bytes long. */
#define MAX_ENTRY_BYTES 128
#define MAX_CLONE_TABLE_BYTES 112

#define BYTES(text) text, sizeof(text) - 1
#define ENDBR64 "\xf3\x0f\x1e\xfa"
#define SYSCALL "\x0f\x05"
#define SET_FRAME_POINTER "\x48\x89\xe5"
#define POP_FRAME_POINTER_AND_RETURN "\x5d\xc3"
#define SIGRETURN "\x48\xc7\xc0\x0f\x00\x00\x00" SYSCALL
#define PUSH_GOT_ENTRY "\xff\x35"
#define LOAD_RDI_ADDRESS "\x48\x8d\x3d"
#define COMPARE_RDI_RAX "\x48\x39\xf8"
#define JUMP_TO_RAX "\xff\xe0"
#define RETURN 0xc3

/* An instruction that linkers put in stubs, or the C runtime at the start of its functions. */
struct known_instruction {
	const char *prefix;
	uint8_t prefix_size;
	uint8_t size;
	enum {
		KEEPS_DEPTH,
		PUSHES,
		POPS,
		LEAVES
	} effect;
};

static const struct known_instruction stub_instructions[] = {
	{ BYTES(ENDBR64), 4, KEEPS_DEPTH },
	{ BYTES("\xff\x25"), 6, LEAVES }, /* jmp *slot(%rip) */
	{ BYTES("\xe9"), 5, LEAVES },	  /* jmp */
	{ BYTES(PUSH_GOT_ENTRY), 6, PUSHES },
	{ BYTES("\x68"), 5, PUSHES },	       /* push $index */
	{ BYTES("\x41\x53"), 2, PUSHES },      /* push %r11 */
	{ BYTES("\x41\xbb"), 6, KEEPS_DEPTH }, /* mov $index, %r11d */
	{ BYTES("\xf2"), 1, KEEPS_DEPTH },     /* the bnd prefix */
	{ BYTES("\x66\x90"), 2, KEEPS_DEPTH }, /* padding in an 8-byte stub */
	{},
};

static const struct known_instruction opening_instructions[] = {
	{ BYTES(ENDBR64), 4, KEEPS_DEPTH },
	{ BYTES("\x80\x3d"), 7, KEEPS_DEPTH },	   /* cmpb $n, flag(%rip) */
	{ BYTES("\x48\x83\x3d"), 8, KEEPS_DEPTH }, /* cmpq $n, slot(%rip) */
	{ BYTES("\x75"), 2, KEEPS_DEPTH },	   /* jne */
	{ BYTES("\x55"), 1, PUSHES },		   /* push %rbp */
	{ BYTES("\x48\x83\xec\x08"), 4, PUSHES },  /* sub $8, %rsp */
	/* The rest of _init() and _fini(). */
	{ BYTES("\x48\x8b\x05"), 7, KEEPS_DEPTH },		   /* mov slot(%rip), %rax */
	{ BYTES("\x48\x85\xc0\x74\x02\xff\xd0"), 7, KEEPS_DEPTH }, /* call *%rax, if set */
	{ BYTES("\x48\x83\xc4\x08"), 4, POPS },			   /* add $8, %rsp */
	{},
};

static const struct known_instruction entry_instructions[] = {
	{ BYTES("\x31\xed"), 2, KEEPS_DEPTH },	   /* xor %ebp, %ebp */
	{ BYTES("\x48\x31\xed"), 3, KEEPS_DEPTH }, /* xor %rbp, %rbp */
	{ BYTES("\x48\x89\xe7"), 3, KEEPS_DEPTH }, /* mov %rsp, %rdi */
	{},
};

static const struct known_instruction *recognise(const struct known_instruction *known,
						 struct cursor code)
{
	for (; known->prefix; known++) {
		if (cursor_starts_with(code, known->prefix, known->prefix_size))
			return known;
	}
	return NULL;
}

struct unwind_rule unwind_rule_at_depth(int32_t depth)
{
	return (struct unwind_rule){
		.kind = UNWIND_PLAIN,
		.cfa_register = UNWIND_STACK_POINTER,
		.cfa_offset = depth + 8,
		.return_offset = -8,
	};
}

static void describe_stub_section(struct unwind_builder *builder, struct cursor code,
				  uint64_t address)
{
	/* A lazy stub pushes its index before it jumps to the section's header. */
	int32_t depth = cursor_starts_with(code, BYTES(PUSH_GOT_ENTRY)) ? 8 : 0;

	while (code.left) {
		const struct known_instruction *known = recognise(stub_instructions, code);
		uint64_t size =
			known ? known->size : FUNCTION_ALIGNMENT - address % FUNCTION_ALIGNMENT;

		if (known)
			unwind_builder_add(builder, address, address + size,
					   unwind_rule_at_depth(depth));
		if (!known || known->effect == LEAVES)
			depth = 0;
		else if (known->effect == PUSHES)
			depth += 8;
		cursor_take(&code, size);
		address += size;
	}
}

void unwind_describe_stubs(struct unwind_builder *builder, const struct elf_file *file,
			   const struct cfi *cfi)
{
	static const char *const names[] = { ".plt", ".plt.got", ".plt.sec", ".iplt" };

	(void)cfi;
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		struct elf_section section = elf_file_section(file, names[i]);

		if (section.header.sh_size <= MAX_STUB_SECTION_BYTES)
			describe_stub_section(builder, elf_file_section_bytes(file, section),
					      section.header.sh_addr);
	}
}

/* Follows a function's first instructions while we know them. Returns where that ends. */
static uint64_t describe_opening(struct unwind_builder *builder, struct cursor code,
				 uint64_t address)
{
	for (int32_t depth = 0; code.left;) {
		const struct known_instruction *known = recognise(opening_instructions, code);
		uint64_t size = known ? MIN(known->size, code.left) : 1;

		unwind_builder_add(builder, address, address + size, unwind_rule_at_depth(depth));
		address += size;
		if (!known)
			break;
		depth += 8 * ((known->effect == PUSHES) - (known->effect == POPS));
		cursor_take(&code, size);
	}
	return address;
}

/* Until code sets the frame pointer, following it would skip the caller. */
static void describe_until_prologue(struct unwind_builder *builder, const struct unwind_gap *gap,
				    struct cursor code)
{
	const uint8_t *found = memmem(code.next, code.left, BYTES(SET_FRAME_POINTER));
	uint64_t blind = found ? found - code.next + strlen(SET_FRAME_POINTER) : code.left;
	uint64_t start = gap->start;

	if (gap->starts_function)
		start = describe_opening(builder, (struct cursor){ code.next, blind, false },
					 start);
	if (!found && gap->start + blind < gap->end && gap->starts_function)
		blind = gap->end - gap->start;
	unwind_builder_add(builder, start, gap->start + blind,
			   (struct unwind_rule){ .kind = UNWIND_BLIND });
}

/* By its return, code has given the frame pointer back to the caller. */
static void describe_returns(struct unwind_builder *builder, struct cursor code, uint64_t address)
{
	const uint8_t *found;

	while ((found = memmem(code.next, code.left, BYTES(POP_FRAME_POINTER_AND_RETURN)))) {
		size_t passed = found + strlen(POP_FRAME_POINTER_AND_RETURN) - code.next;

		cursor_take(&code, passed);
		address += passed;
		unwind_builder_add(builder, address - 1, address, unwind_rule_at_depth(0));
	}
}

static void describe_sigreturn(struct unwind_builder *builder, uint64_t address)
{
	/* From the byte before, since a return address is looked up less one. */
	unwind_builder_add(builder, address - 1, address + sizeof(SIGRETURN) - 1,
			   (struct unwind_rule){ .kind = UNWIND_SIGNAL });
}

/* A static PIE and the dynamic linker look like libraries, so their code has to tell. */
static bool is_entry_point(const struct elf_file *file, uint64_t address, struct cursor code)
{
	if (address != file->header.e_entry)
		return false;
	if (cursor_starts_with(code, BYTES(ENDBR64)))
		cursor_take(&code, strlen(ENDBR64));
	return elf_file_is_program(file) || recognise(entry_instructions, code);
}

/*
 * GCC links deregister_tm_clones() and register_tm_clones() into everything. Neither touches the
 * stack, and a short process takes a page fault in them. Returns their size, with the padding.
 */
static uint64_t measure_clone_table_code(struct cursor code)
{
	const struct cursor head = cursor_over(code.next, MIN(code.left, MAX_CLONE_TABLE_BYTES));
	const uint8_t *end = head.next;

	/* Each ends by a jump to its handler, if there is one, and else by a return. */
	for (int i = 0; i < 2 && end; i++) {
		end = memmem(end, head.next + head.left - end, BYTES(JUMP_TO_RAX));
		if (end)
			end = memchr(end, RETURN, head.next + head.left - end);
	}
	return end ? end + 1 - head.next : 0;
}

static uint64_t describe_clone_table_code(struct unwind_builder *builder, struct cursor code,
					  uint64_t address)
{
	struct cursor aligned = cursor_at(code, -address % FUNCTION_ALIGNMENT);
	bool found = cursor_starts_with(aligned, BYTES(LOAD_RDI_ADDRESS)) &&
		     cursor_starts_with(cursor_at(aligned, 14), BYTES(COMPARE_RDI_RAX));
	uint64_t size = found ? measure_clone_table_code(aligned) : 0;

	if (!size)
		return 0;
	size += code.left - aligned.left;
	unwind_builder_add(builder, address, address + size, unwind_rule_at_depth(0));
	return size;
}

static void describe_code(struct unwind_builder *builder, struct unwind_gap gap, struct cursor code)
{
	uint64_t known = describe_clone_table_code(builder, code, gap.start);

	gap.start += known;
	gap.starts_function &= !known;
	describe_until_prologue(builder, &gap, cursor_at(code, known));
	describe_returns(builder, cursor_at(code, known), gap.start);
}

/* Returns whether the gap is too short to be more than padding. */
static bool describe_padding(struct unwind_builder *builder, const struct unwind_gap *gap)
{
	if (gap->end - gap->start >= FUNCTION_ALIGNMENT || gap->starts_function ||
	    gap->after.kind == UNWIND_ENTRY)
		return false;
	/* Between a return and the next function, this saves two rows. */
	if (!memcmp(&gap->before, &gap->after, sizeof(gap->before)))
		unwind_builder_add(builder, gap->start, gap->end, gap->before);
	return true;
}

void unwind_describe_gap(struct unwind_builder *builder, const struct elf_file *file,
			 const struct unwind_gap *gap)
{
	uint64_t size = gap->end - gap->start;
	uint8_t buffer[EXAMINED_BYTES];

	if (gap->start != file->header.e_entry && describe_padding(builder, gap))
		return;

	/* A little more than the gap, to see a signal trampoline that has a symbol of its own. */
	struct cursor ahead = elf_file_read(file, gap->start, buffer,
					    MIN(size + sizeof(SIGRETURN) - 1, sizeof(buffer)));
	struct cursor code = cursor_over(buffer, MIN(size, ahead.left));
	const uint8_t *sigreturn = memmem(buffer, ahead.left, BYTES(SIGRETURN));

	if (is_entry_point(file, gap->start, code)) {
		unwind_builder_add(builder, gap->start, gap->start + MIN(size, MAX_ENTRY_BYTES),
				   (struct unwind_rule){ .kind = UNWIND_ENTRY });
	} else if (size < FUNCTION_ALIGNMENT && gap->after.kind == UNWIND_ENTRY &&
		   cursor_starts_with(code, BYTES(SYSCALL))) {
		/* glibc's clone() drops its CFI just before the system call, for the child. */
		struct unwind_rule rule = gap->before;

		rule.flags |= UNWIND_ENTRY_IN_CHILD;
		unwind_builder_add(builder, gap->start, gap->end, rule);
	} else if (sigreturn) {
		struct unwind_gap before = *gap;

		code.left = MAX(sigreturn - buffer, 1) - 1;
		before.end = gap->start + code.left;
		describe_code(builder, before, code);
		describe_sigreturn(builder, gap->start + (sigreturn - buffer));
	} else {
		describe_code(builder, *gap, code);
	}
}
