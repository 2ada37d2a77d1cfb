/* Asks the kernel for the name of one of its addresses. */
#include <linux/bpf.h>

#include <bpf/bpf_helpers.h>

char licence[] SEC("license") = "Dual BSD/GPL";

/* "symbol", "symbol [module]", or the address if no symbol holds it. */
char answer[1024];

/* Run by the loader. */
SEC("raw_tp")
int name_address(__u64 *context)
{
	__u64 address = *context;

	bpf_snprintf(answer, sizeof(answer), "%ps", &address, sizeof(address));
	return 0;
}
