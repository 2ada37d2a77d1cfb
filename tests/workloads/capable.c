/* capable COMMAND...: runs it as root, but with no capability besides CAP_BPF and CAP_PERFMON. */
#include <linux/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "workload.h"

int main(int argc, char **argv)
{
	for (int capability = 0; prctl(PR_CAPBSET_READ, capability) >= 0; capability++) {
		if (capability != CAP_BPF && capability != CAP_PERFMON)
			REQUIRE(!prctl(PR_CAPBSET_DROP, capability));
	}
	REQUIRE(argc > 1 && !execvp(argv[1], argv + 1));
	return 1;
}
