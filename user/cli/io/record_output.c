#include "cli/io/record_output.h"

#include <errno.h>
#include <string.h>
#include <time.h>

#include "cli/core/messages.h"

static bool rescue_in(const char *folder, const char *ending, const struct output_options *options,
		      const struct profile *profile)
{
	char date[sizeof("20000101-000000")];

	strftime(date, sizeof(date), "%Y%m%d-%H%M%S", localtime(&(time_t){ time(NULL) }));

	AUTO_FREE char *path = xasprintf("%s/bpfprof-%s-XXXXXX%s", folder, date, ending);
	AUTO_CLOSE int fd = mkstemps(path, (int)strlen(ending));

	if (fd < 0)
		return false;

	AUTO(error) error = output_profile(options, path, profile);

	if (error)
		unlink(path);
	else
		say("The profile could not go where it was sent, so it is in %s", path);
	return !error;
}

bool record_output_rescue(const struct output_options *options, const char *path,
			  const struct profile *profile)
{
	const char *ending = output_ending(options, path);

	return rescue_in(".", ending, options, profile) ||
	       rescue_in("/tmp", ending, options, profile);
}

struct error *record_output_write(const struct output_options *options,
				  const struct profile *profile)
{
	AUTO(error) failure = NULL;
	bool is_kept = false, only_pipes_closed = true;

	vector_for_each(path, &options->paths) {
		struct error *error = output_profile(options, *path, profile);

		is_kept |= !error;
		if (!error)
			continue;
		only_pipes_closed &= errno == EPIPE;
		error_destroy(failure);
		failure = error;
	}
	is_kept = is_kept || record_output_rescue(options, options->paths.items[0], profile);
	return is_kept && only_pipes_closed ? NULL : TAKE(failure);
}
