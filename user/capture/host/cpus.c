#include "capture/host/cpus.h"

#include "base/files.h"
#include "base/text.h"

bool cpu_list_parse(const char *text, struct cpu_list *cpus)
{
	AUTO_FREE char *copy = xstrdup(text);
	char *rest = copy;

	*cpus = (struct cpu_list){};
	for (char *range; (range = strsep(&rest, ","));) {
		const char *start = strsep(&range, "-");
		uint64_t first, last;

		if (!text_to_u64(start, 10, &first) || !text_to_u64(range ?: start, 10, &last) ||
		    first > last || last >= CPU_LIMIT)
			return false;
		for (uint64_t cpu = first; cpu <= last; cpu++)
			cpu_list_add(cpus, cpu);
	}
	return true;
}

static struct error *read_list(const char *name, struct cpu_list *cpus)
{
	AUTO_FREE char *text = file_read_text("/sys/devices/system/cpu/%s", name);

	if (!text || !cpu_list_parse(text, cpus))
		return error_advise(error_create("cannot read /sys/devices/system/cpu/%s", name),
				    "Mount sysfs on /sys.");
	return NULL;
}

struct error *cpu_list_online(struct cpu_list *cpus)
{
	return read_list("online", cpus);
}

/* libbpf_num_possible_cpus() counts them, which is too few if their numbers have gaps. */
struct error *cpu_count_possible(uint32_t *count)
{
	struct cpu_list possible = {};

	TRY(read_list("possible", &possible));
	cpu_list_for_each(cpu, &possible)
		*count = cpu + 1;
	return NULL;
}
