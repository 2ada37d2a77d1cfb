#include "capture/doctor/checkup.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mount.h>
#include <sys/vfs.h>

#include "base/files.h"
#include "binary/symbols/kallsyms.h"
#include "capture/doctor/check.h"
#include "capture/host/cgroups.h"
#include "capture/host/kernel_safety.h"

/* What `record` uses for a command. */
#define USUAL_FREQUENCY 999

static void check_kernel_version(struct check *check)
{
	AUTO(error) error = kernel_safety_check();

	if (!error)
		check_conclude(check, CHECK_WORKS, "not one that sampling is known to freeze");
	else if (check->options->allows_unsafe_kernel)
		check_conclude(check, CHECK_LIMITED, "safe only if its vendor has mended it");
	else
		check_take_failure(check, TAKE(error));
}

static void check_sample_rate(struct check *check)
{
	AUTO_FREE char *limit = file_read_text("/proc/sys/kernel/perf_event_max_sample_rate");

	if (!limit)
		check_conclude(check, CHECK_NOT_TRIED, "cannot read the kernel's limit: %m");
	else if (strtol(limit, NULL, 10) >= USUAL_FREQUENCY)
		check_conclude(check, CHECK_WORKS, "up to %s Hz", limit);
	else
		check_advise(check_conclude(check, CHECK_LIMITED, "only up to %s Hz", limit),
			     "Raise kernel.perf_event_max_sample_rate. The kernel lowers it when "
			     "samples are slow to handle.");
}

static void check_kernel_names(struct check *check)
{
	if (kallsyms_shows_addresses("/proc/kallsyms"))
		check_conclude(check, CHECK_WORKS, "from /proc/kallsyms");
	else
		check_advise(
			check_conclude(check, CHECK_FAILS, "/proc/kallsyms gives no addresses"),
			"Run as root; if sysctl kernel.kptr_restrict is 2, set it to 1.");
}

static void check_cgroups(struct check *check)
{
	AUTO_CLOSE int fd = -1;

	if (!check_take_failure(check, cgroup_open("/", &fd)))
		check_conclude(check, CHECK_WORKS,
			       "--cgroup, --unit and --container have a v2 tree");
}

static void check_pinning(struct check *check)
{
	struct statfs system;

	if (!statfs("/sys/fs/bpf", &system) && system.f_type == BPF_FS_MAGIC &&
	    !eaccess("/sys/fs/bpf", W_OK | X_OK)) {
		check_conclude(check, CHECK_WORKS, "/sys/fs/bpf is mounted");
		return;
	}

	/* This asks for all that a mount needs, and mounts nothing. */
	AUTO_CLOSE int fd = fsopen("bpf", FSOPEN_CLOEXEC);

	if (fd >= 0 && !fsconfig(fd, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		check_conclude(check, CHECK_WORKS, "a bpffs can be mounted");
	else
		check_advise(
			check_conclude(check, CHECK_FAILS, "cannot write to a bpffs, or mount one"),
			"Run it with sudo, on the host or in a privileged container.");
}

static const struct {
	const char *id;
	const char *title;
	void (*run)(struct check *check);
	bool needs_pid;
} checks[] = {
	{ "recording", "Recording stacks", check_recording, false },
	{ "kernel_version", "Kernel version", check_kernel_version, false },
	{ "sample_rate", "Sampling rate", check_sample_rate, false },
	{ "kernel_names", "Kernel names", check_kernel_names, false },
	{ "cgroups", "Cgroups", check_cgroups, false },
	{ "pinning", "Pinning", check_pinning, false },
	{ "counting", "Counting", check_counting, false },
	{ "watchpoints", "Watchpoints", check_watchpoints, false },
	{ "hardware_counters", "Hardware counters", check_hardware_counters, false },
	{ "hardware_sampling", "Sampling on cycles", check_hardware_sampling, false },
	{ "memory_sampling", "Memory sampling", check_memory_sampling, false },
	{ "branch_stacks", "LBR stacks", check_branch_stacks, false },
	{ "topdown", "Top-down", check_topdown, false },
	{ "runtime", "Runtime", check_runtime, true },
};

struct checkup *checkup_run(const struct checkup_options *options)
{
	struct checkup *checkup = xcalloc(1, sizeof(*checkup));

	for (size_t i = 0; i < ARRAY_SIZE(checks); i++) {
		struct check check = { .options = options,
				       .id = checks[i].id,
				       .title = checks[i].title };

		if (checks[i].needs_pid && !options->pid)
			continue;
		checks[i].run(&check);
		vector_push(&checkup->checks, check);
	}
	return checkup;
}

void checkup_destroy(struct checkup *checkup)
{
	if (!checkup)
		return;
	vector_for_each(check, &checkup->checks) {
		free(check->detail);
		free(check->remedy);
		free(check->runtime.version);
		free(check->runtime.path);
	}
	vector_deinit(&checkup->checks);
	free(checkup);
}
