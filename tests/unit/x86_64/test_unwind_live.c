/* Walks over this program's own stack, against backtrace(), and from every instruction. */
#include <alloca.h>
#include <dlfcn.h>
#include <execinfo.h>
#include <gnu/lib-names.h>
#include <link.h>
#include <signal.h>
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "base/clock.h"
#include "base/files.h"
#include "binary/unwind/unwind_walk.h"
#include "cmocka_all.h"
#include "made_elf.h"

#define PAGES 64
#define FRAME __attribute__((noinline))
#define KEEP(value) __asm__ volatile("" : : "r"(value) : "memory")

struct loaded_code {
	uint64_t start, size, offset;
	struct unwind_table *table;
};

/* Static, since a signal handler and a comparator fill them. */
static VECTOR(struct loaded_code) loaded;
static struct unwind_walk walk;
static void *expected[UNWIND_MAX_DEPTH];
static int expected_depth;

static int open_object(const struct dl_phdr_info *object)
{
	const Elf64_Ehdr *vdso = (const void *)getauxval(AT_SYSINFO_EHDR);

	if (vdso && object->dlpi_addr == (uintptr_t)vdso)
		return file_from_bytes(vdso, vdso->e_shoff + vdso->e_shnum * vdso->e_shentsize);
	return file_open_regular(*object->dlpi_name ? object->dlpi_name : "/proc/self/exe");
}

static int load_object(struct dl_phdr_info *object, size_t size, void *unused)
{
	AUTO_CLOSE int fd = open_object(object);

	(void)size, (void)unused;
	for (int i = 0; fd >= 0 && i < object->dlpi_phnum; i++) {
		const Elf64_Phdr *segment = &object->dlpi_phdr[i];

		if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X))
			vector_push(&loaded,
				    (struct loaded_code){ object->dlpi_addr + segment->p_vaddr,
							  segment->p_filesz, segment->p_offset,
							  table_of_file(fd) });
	}
	return 0;
}

static bool find_code(void *unused, uint64_t address, struct unwind_code *code)
{
	(void)unused;
	vector_for_each(file, &loaded) {
		if (address - file->start >= file->size)
			continue;
		*code = (struct unwind_code){ .location = address,
					      .file_offset = address - file->start + file->offset,
					      .table = file->table };
		return true;
	}
	return false;
}

/* By system call: the sanitizer would object to its own red zones being read. */
static struct stack_image copy_stack(uint64_t stack_pointer)
{
	static uint8_t bytes[PAGES][STACK_PAGE_SIZE];
	struct stack_image image = { stack_pointer & -STACK_PAGE_SIZE, bytes[0], PAGES, 0 };
	AUTO_CLOSE int fd = file_from_bytes("", 0);

	for (uint64_t i = 0; i < PAGES; i++) {
		if (syscall(SYS_pwrite64, fd, image.address + i * STACK_PAGE_SIZE, STACK_PAGE_SIZE,
			    0) > 0 &&
		    pread(fd, bytes[i], STACK_PAGE_SIZE, 0) > 0)
			image.present |= 1UL << i;
	}
	return image;
}

static void start_walk(const ucontext_t *context, bool interrupted)
{
	static const int registers[UNWIND_SAMPLED_COUNT] = {
		REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP,
		REG_R8,	 REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15,
	};
	const greg_t *values = context->uc_mcontext.gregs;

	walk.state = (struct unwind_state){ .pc = values[REG_RIP],
					    .pc_is_exact = interrupted,
					    .known = (1U << UNWIND_SAMPLED_COUNT) - 1 };
	for (int i = 0; i < UNWIND_SAMPLED_COUNT; i++)
		walk.state.registers[i] = values[registers[i]];
	walk.max_depth = UNWIND_MAX_DEPTH;
	walk.find_code = find_code;
}

static FRAME void take_sample(void)
{
	static ucontext_t context;

	getcontext(&context);
	start_walk(&context, false);
	walk.stack = copy_stack(context.uc_mcontext.gregs[REG_RSP]);
	expected_depth = backtrace(expected, UNWIND_MAX_DEPTH);
}

/* `exact` frames were not making a call, so their addresses are not one less than backtrace()'s. */
static void assert_walk_matches(uint32_t at_least, int exact)
{
	assert_int_equal(unwind_walk_finish(&walk), STACK_WHOLE);

	uint32_t depth = walk.state.depth;

	assert_true(depth >= at_least);
	/* The sanitizer's wrapper of backtrace() may add a frame. */
	assert_in_range(expected_depth, depth, depth + 1);
	for (uint32_t i = 1; i < depth; i++) {
		uint64_t difference =
			(uint64_t)expected[expected_depth - depth + i] - walk.frames[i];

		assert_in_range(difference, 0, 1);
		exact -= !difference;
	}
	assert_int_equal(exact, 0);
}

static int compare_and_sample(const void *a, const void *b)
{
	take_sample();
	return a != b;
}

TEST(a_stack_through_libc_is_whole)
{
	qsort((int[]){ 2, 1 }, 2, sizeof(int), compare_and_sample);
	assert_walk_matches(7, 0);
}

static void sample_in_handler(int number)
{
	take_sample();
	KEEP(number);
}

TEST(a_stack_goes_on_past_a_signal_handler)
{
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = sample_in_handler }, NULL);
	raise(SIGUSR1);
	assert_walk_matches(8, 2);
}

static FRAME void recurse(int depth)
{
	if (depth)
		recurse(depth - 1);
	else
		take_sample();
	KEEP(depth);
}

TEST(recursion_keeps_every_frame)
{
	recurse(1000);
	assert_walk_matches(1004, 0);
}

static FRAME __attribute__((no_sanitize_address)) void realign(size_t size)
{
	_Alignas(256) char aligned[256];
	char *sized = alloca(size);

	take_sample();
	KEEP(aligned);
	KEEP(sized);
}

TEST(a_realigned_frame_of_varying_size_is_passed)
{
	realign(100 + getpid() % 2);
	assert_walk_matches(5, 0);
}

static struct {
	uint32_t base_depth; /* of the function that sets the trap flag */
	uint64_t its_caller;
	size_t count;
	size_t failures;
} steps;

/* Reads the stack in place: the interrupted code waits, and only its saved words are looked at. */
static void walk_from_trap(int number, siginfo_t *info, void *interrupted)
{
	const ucontext_t *context = interrupted;
	uint64_t bottom = context->uc_mcontext.gregs[REG_RSP] - UNWIND_RED_ZONE;

	(void)number, (void)info;
	start_walk(context, true);
	walk.stack = (struct stack_image){ bottom, (const void *)bottom, PAGES, UINT64_MAX };

	bool whole = unwind_walk_finish(&walk) == STACK_WHOLE;
	uint32_t depth = walk.state.depth;

	if (!steps.count++) {
		steps.base_depth = depth;
		steps.its_caller = walk.frames[1];
	}
	steps.failures += !whole || depth < steps.base_depth ||
			  walk.frames[depth - steps.base_depth + 1] != steps.its_caller;
}

/* With the trap flag set, the CPU raises SIGTRAP after each instruction. */
void flip_trap_flag(void);
__asm__(".pushsection .text\n"
	"flip_trap_flag: .cfi_startproc\n"
	"pushf; .cfi_adjust_cfa_offset 8\n"
	"xorl $0x100, (%rsp)\n"
	"popf; .cfi_adjust_cfa_offset -8\n"
	"ret; .cfi_endproc\n"
	".popsection");

TEST(every_instruction_has_its_callers)
{
	struct sigaction action = { .sa_sigaction = walk_from_trap, .sa_flags = SA_SIGINFO };
	char text[64];

	assert_int_equal(sigaction(SIGTRAP, &action, NULL), 0);
	flip_trap_flag();
	/* Through stubs, lazy binding, the dynamic linker, libc and the vDSO. */
	strfromd(text, sizeof(text), "%g", (double)clock_now());
	KEEP(dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD));
	flip_trap_flag();
	assert_true(steps.count > 1000);
	assert_int_equal(steps.failures, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_stack_through_libc_is_whole),
		cmocka_unit_test(a_stack_goes_on_past_a_signal_handler),
		cmocka_unit_test(recursion_keeps_every_frame),
		cmocka_unit_test(a_realigned_frame_of_varying_size_is_passed),
		cmocka_unit_test(every_instruction_has_its_callers),
	};

	dl_iterate_phdr(load_object, NULL);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
