#include "cli/core/messages.h"

#include "base/text.h"

void say(const char *format, ...)
{
	AUTO_FREE char *line = FORMAT_ARGUMENTS(format);

	text_make_printable(line);
	fprintf(stderr, "%s\n", line);
}

void say_error(const struct error *error)
{
	if (error->remedy)
		say("bpfprof: %s. %s", error->cause, error->remedy);
	else
		say("bpfprof: %s", error->cause);
}

void say_notes(const struct profile *profile)
{
	vector_for_each(note, &profile->notes)
		say("%s", profile_string(profile, *note));
}
