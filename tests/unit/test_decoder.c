/* Single instructions and small functions, whose meaning is known from the manuals. */
#include <elf.h>

#include "binary/code/function_code.h"
#include "cmocka_all.h"

#define ADDRESS 0x1000
#define BIT register_bit
#define VECTOR_BIT(number) BIT(REGISTER_FIRST_VECTOR + (number))
#define assert_registers(actual, expected) assert_true((actual) == (expected))

enum {
	RAX,
	RDX,
	RCX,
	RBX,
	RSI,
	RDI,
	RBP,
	RSP,
	R8
};

static struct decoder *decoder_for(unsigned int machine)
{
	struct decoder *decoder;

	assert_null(decoder_create(machine, &decoder));
	return decoder;
}

static struct instruction x86(struct cursor bytes, const char *text)
{
	AUTO(decoder) decoder = decoder_for(EM_X86_64);
	struct instruction instruction = decoder_decode(decoder, bytes, ADDRESS);

	assert_string_equal(decoder_format(decoder, bytes, ADDRESS, SYNTAX_DEFAULT).text, text);
	assert_int_equal(instruction.length, bytes.left);
	return instruction;
}

static struct instruction arm(uint32_t word, const char *text)
{
	AUTO(decoder) decoder = decoder_for(EM_AARCH64);
	struct cursor bytes = cursor_over(&word, sizeof(word));

	assert_string_equal(decoder_format(decoder, bytes, ADDRESS, SYNTAX_DEFAULT).text, text);
	return decoder_decode(decoder, bytes, ADDRESS);
}

TEST(x86_gives_the_formula_of_an_address)
{
	struct instruction add =
		x86(LISTED(0xf0, 0x48, 0x01, 0x54, 0xcf, 0x10), "lock add %rdx, 0x10(%rdi,%rcx,8)");
	const struct memory_operand *memory = instruction_atomic(&add);

	assert_int_equal(add.operation, OPERATION_ADD);
	assert_registers(add.inputs, BIT(RDX));
	assert_registers(add.writes, BIT(REGISTER_FLAGS));
	assert_true(memory->base == RDI && memory->index == RCX && memory->scale == 8);
	assert_true(memory->displacement == 16 && memory->width == 8);
	assert_true(memory->reads && memory->writes && !memory->overwrites_address);

	assert_true(x86(LISTED(0x48, 0x8b, 0x00), "mov (%rax), %rax").memory[0].overwrites_address);
	assert_true(x86(LISTED(0x87, 0x07), "xchg %eax, (%rdi)").memory[0].atomic);
	assert_int_equal(x86(LISTED(0x64, 0x8b, 0x00), "mov %fs:(%rax), %eax").memory[0].segment,
			 SEGMENT_FS);
	assert_int_equal(x86(LISTED(0x53), "push %rbx").memory[0].displacement, -8);

	struct instruction global = x86(LISTED(0x8b, 0x05, 0x10, 0, 0, 0), "mov 0x10(%rip), %eax");

	assert_true(global.memory[0].pc_relative && global.memory[0].base == REGISTER_NONE);
	assert_int_equal(global.memory[0].displacement, ADDRESS + 6 + 0x10);
}

TEST(x86_addresses_that_are_not_accessed_are_no_memory_operands)
{
	struct instruction lea = x86(LISTED(0x4c, 0x8d, 0x04, 0x37), "lea (%rdi,%rsi,1), %r8");

	assert_int_equal(lea.memory_count, 0);
	assert_registers(lea.inputs, BIT(RDI) | BIT(RSI));
	assert_registers(lea.writes, BIT(R8));
	assert_int_equal(x86(LISTED(0x0f, 0x1f, 0x00), "nop (%rax)").memory_count, 0);
	assert_int_equal(x86(LISTED(0x0f, 0x18, 0x08), "prefetcht0 (%rax)").memory_count, 0);
}

TEST(x86_tells_scalar_from_packed_and_knows_hidden_registers)
{
	struct instruction scalar = x86(LISTED(0xf3, 0x0f, 0x58, 0xc1), "addss %xmm1, %xmm0");
	struct instruction packed =
		x86(LISTED(0xc4, 0xe2, 0x75, 0xb8, 0xc2), "vfmadd231ps %ymm2, %ymm1, %ymm0");
	struct instruction divide = x86(LISTED(0x48, 0xf7, 0xf1), "div %rcx");
	struct instruction minimum =
		x86(LISTED(0x66, 0x0f, 0x38, 0x39, 0xc1), "pminsd %xmm1, %xmm0");

	assert_true(scalar.floating && !scalar.packed_bytes && scalar.operation == OPERATION_ADD);
	assert_registers(scalar.inputs, VECTOR_BIT(0) | VECTOR_BIT(1));
	assert_true(packed.packed_bytes == 32 && packed.operation == OPERATION_MULTIPLY_ADD);
	assert_true(!minimum.floating && minimum.packed_bytes == 16);
	assert_registers(divide.inputs, BIT(RAX) | BIT(RDX) | BIT(RCX));
	assert_registers(x86(LISTED(0x31, 0xc0), "xor %eax, %eax").inputs, 0);
	assert_registers(x86(LISTED(0x0f, 0x44, 0xc1), "cmovz %ecx, %eax").inputs,
			 BIT(RAX) | BIT(RCX) | BIT(REGISTER_FLAGS));
	assert_int_equal(x86(LISTED(0x06), "(bad)").operation, OPERATION_UNKNOWN);
}

TEST(arm_gives_the_formula_of_an_address)
{
	struct instruction indexed = arm(0xb862d820, "ldr w0, [x1, w2, sxtw #2]");
	struct instruction after = arm(0xbc404401, "ldr s1, [x0], #4");
	struct instruction pair = arm(0xa9bf7bfd, "stp x29, x30, [sp, #-0x10]!");
	struct instruction chase = arm(0xf9400400, "ldr x0, [x0, #8]");

	assert_true(indexed.memory[0].index == 2 && indexed.memory[0].scale == 4);
	assert_int_equal(indexed.memory[0].extension, INDEX_SIGNED_32);
	assert_true(after.memory[0].displacement == 0 && after.memory[0].base_step == 4);
	assert_registers(after.writes, BIT(0) | VECTOR_BIT(1));
	assert_true(pair.memory[0].displacement == -16 && pair.memory[0].width == 16);
	assert_registers(pair.inputs, BIT(29) | BIT(30));
	assert_true(chase.memory[0].overwrites_address && !chase.memory[0].base_step);
	assert_int_equal(arm(0x4cdf2000, "ld1 {v0.16b, v1.16b, v2.16b, v3.16b}, [x0], #0x40")
				 .memory[0]
				 .width,
			 64);
}

TEST(arm_knows_both_kinds_of_atomics)
{
	struct instruction add = arm(0xf8e10002, "ldaddal x1, x2, [x0]");
	struct instruction swap = arm(0x88e1fc02, "casal w1, w2, [x0]");
	struct instruction store = arm(0xc802fc01, "stlxr w2, x1, [x0]");

	assert_true(add.operation == OPERATION_ADD && instruction_atomic(&add)->width == 8);
	assert_true(add.inputs == BIT(1) && add.writes == BIT(2));
	assert_true(swap.operation == OPERATION_COMPARE_EXCHANGE && swap.writes == BIT(1));
	assert_true(store.memory[0].exclusive && store.writes == BIT(2) && store.inputs == BIT(1));
	assert_false(arm(0x88dffc01, "ldar w1, [x0]").memory[0].atomic);
}

TEST(arm_tells_what_is_read_and_written)
{
	struct instruction sum = arm(0x4e22cc20, "fmla v0.4s, v1.4s, v2.4s");
	struct instruction compare = arm(0xeb01001f, "cmp x0, x1");
	struct instruction add = arm(0x1e212800, "fadd s0, s0, s1");

	assert_true(sum.floating && sum.packed_bytes == 16);
	assert_registers(sum.inputs, VECTOR_BIT(0) | VECTOR_BIT(1) | VECTOR_BIT(2));
	assert_true(compare.writes == BIT(REGISTER_FLAGS) && compare.inputs == (BIT(0) | BIT(1)));
	assert_true(add.floating && !add.packed_bytes && add.writes == VECTOR_BIT(0));
	assert_int_equal(arm(0x65800000, ".inst 0x65800000").operation, OPERATION_UNKNOWN);
}

TEST(predecessors_follow_jumps_and_skip_dead_padding)
{
	AUTO(decoder) decoder = decoder_for(EM_X86_64);
	/* 0: jmp 3; 1: nop; 2: dec %eax; 3: test %eax,%eax; 4: jnz 2; 5: ret */
	AUTO(function_code) code = function_code_decode(
		decoder, LISTED(0xeb, 3, 0x90, 0xff, 0xc8, 0x85, 0xc0, 0x75, 0xfa, 0xc3), ADDRESS);
	struct instruction_list top = function_code_predecessors(code, 2);
	struct instruction_list test = function_code_predecessors(code, 3);

	assert_true(top.count == 1 && top.items[0] == 4);
	assert_true(test.count == 2 && test.items[0] == 2 && test.items[1] == 0);
	assert_int_equal(function_code_predecessors(code, 0).count, 0);
	assert_int_equal(function_code_find(code, ADDRESS + 4), 2);
	assert_int_equal(function_code_find(code, ADDRESS + 10), NO_INSTRUCTION);
	assert_int_equal(function_code_find(code, ADDRESS - 1), NO_INSTRUCTION);
}

TEST(any_bytes_decode_to_their_end)
{
	static uint8_t bytes[100001];
	uint64_t state = 1;

	for (size_t i = 0; i < sizeof(bytes); i++) {
		state = state * 6364136223846793005 + 1442695040888963407;
		bytes[i] = state >> 56;
	}
	for (int i = 0; i < 2; i++) {
		AUTO(decoder) decoder = decoder_for(i ? EM_AARCH64 : EM_X86_64);
		AUTO(function_code) code =
			function_code_decode(decoder, cursor_over(bytes, sizeof(bytes)), ADDRESS);
		const struct instruction *last = vector_last(&code->instructions);

		assert_int_equal(last->address + last->length, ADDRESS + sizeof(bytes));
		for (uint32_t index = 0; index < code->instructions.count; index++)
			assert_true(*function_code_text(code, index, SYNTAX_DEFAULT).text);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(x86_gives_the_formula_of_an_address),
		cmocka_unit_test(x86_addresses_that_are_not_accessed_are_no_memory_operands),
		cmocka_unit_test(x86_tells_scalar_from_packed_and_knows_hidden_registers),
		cmocka_unit_test(arm_gives_the_formula_of_an_address),
		cmocka_unit_test(arm_knows_both_kinds_of_atomics),
		cmocka_unit_test(arm_tells_what_is_read_and_written),
		cmocka_unit_test(predecessors_follow_jumps_and_skip_dead_padding),
		cmocka_unit_test(any_bytes_decode_to_their_end),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
