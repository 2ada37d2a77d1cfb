/*
 * `verified_instructions ID...` prints a line for each of these BPF programs: its ID, its name, and
 * the number of instructions that the verifier went through to accept it.
 */
#include <linux/bpf.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "workload.h"

static struct bpf_prog_info read_info(uint32_t id)
{
	struct bpf_prog_info info = {};
	union bpf_attr request = { .prog_id = id };
	int fd = (int)syscall(SYS_bpf, BPF_PROG_GET_FD_BY_ID, &request, sizeof(request.prog_id));

	REQUIRE(fd >= 0);
	request.info.bpf_fd = fd;
	request.info.info_len = sizeof(info);
	request.info.info = (uintptr_t)&info;
	REQUIRE(!syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &request, sizeof(request.info)));
	close(fd);
	return info;
}

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct bpf_prog_info info = read_info(strtoul(argv[i], NULL, 10));

		printf("%u %s %u\n", info.id, info.name, info.verified_insns);
	}
	return 0;
}
