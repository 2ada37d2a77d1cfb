/* Writes a recording, which cannot be made again, so that a failed write does not lose it. */
#pragma once

#include "cli/io/output_options.h"

/* If no path takes it, it goes to a new file. That is a failure unless a pipe's reader was gone. */
struct error *record_output_write(const struct output_options *options,
				  const struct profile *profile);

/* Writes to a new file, in the format that `path` would get, and says where. */
bool record_output_rescue(const struct output_options *options, const char *path,
			  const struct profile *profile);
