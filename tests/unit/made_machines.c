#include "made_machines.h"

#include <sys/stat.h>

#include "base/files.h"
#include "cmocka_all.h"

static void write_file(char *path, const char *text)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(path, 0700);
		*slash = '/';
	}

	AUTO_FCLOSE FILE *file = fopen(path, "we");

	assert_non_null(file);
	fprintf(file, "%s\n", text);
}

void made_machine_write(const char *folder, const char *machine)
{
	AUTO_FREE char *listing = file_read_text("tests/data/pmus/%s.txt", machine);
	char *rest = listing;

	assert_non_null(listing);
	for (char *line; (line = strsep(&rest, "\n"));) {
		AUTO_FREE char *path = xasprintf("%s/%s/bus/event_source/devices/%s", folder,
						 machine, strsep(&line, " "));

		write_file(path, line);
	}
}
