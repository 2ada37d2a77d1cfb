/*
 * generated SECONDS [FILE]: calls the chain through machine code that it writes at 0x10000000, in
 * anonymous memory or in a mapping of FILE's second page. The code keeps a frame pointer.
 */
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>

#include "../chain.h"

enum {
	PAGE = 4096
};

static const unsigned char code[] = {
	0x55,		  /* push %rbp */
	0x48, 0x89, 0xe5, /* mov %rsp, %rbp */
	0xff, 0xd7,	  /* call *%rdi */
	0x5d,		  /* pop %rbp */
	0xc3,		  /* ret */
};

int main(int argc, char **argv)
{
	int file = argc > 2 ? open(argv[2], O_RDONLY) : -1;
	int flags = MAP_PRIVATE | MAP_FIXED_NOREPLACE | (argc > 2 ? 0 : MAP_ANONYMOUS);
	void *page = mmap((void *)0x10000000, PAGE, PROT_READ | PROT_WRITE, flags, file, PAGE);

	REQUIRE(page != MAP_FAILED);
	memcpy(page, code, sizeof(code));
	REQUIRE(!mprotect(page, PAGE, PROT_READ | PROT_EXEC));
	for_cpu_seconds(number_argument(argc, argv, 1, 0.3))
		((void (*)(void (*)(void)))page)(outer);
	return 0;
}
