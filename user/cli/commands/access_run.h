/* What c2c and mem share: getting a profile with accesses, and writing the results. */
#pragma once

#include "base/output_file.h"
#include "cli/flags/access_flags.h"
#include "profile/views/access_focus.h"

/* How a command shows a profile. */
struct access_view {
	struct error *(*analyse)(const struct profile *profile, const struct name_pattern *focus,
				 void *context);
	/* These get the same context. */
	output_writer *text, *json, *html;
	void *context;
};

/* Records or reads a profile, and writes each output. */
struct error *access_run(struct access_request *request, const struct access_view *view,
			 struct invocation *invocation);
