#include "capture/host/machine_facts.h"

#include <sys/utsname.h>

#include "base/text.h"

/* Reads no further than the first CPU, since each one's entry can be slow to make. */
static void add_cpu_features(struct profile *profile)
{
	AUTO_FCLOSE FILE *file = fopen("/proc/cpuinfo", "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		const char *value = strstr(line, ": ");

		if (value &&
		    (text_starts_with(line, "flags") || text_starts_with(line, "Features"))) {
			line[strcspn(line, "\n")] = '\0';
			profile_set_fact(profile, "cpu_features", value + 2);
			return;
		}
	}
}

void machine_facts_add(struct profile *profile)
{
	struct utsname system;

	uname(&system);
	profile_set_fact(profile, "arch", system.machine);
	add_cpu_features(profile);
}
