/* What c2c and mem share: their flags, getting a profile with accesses, and writing the results. */
#pragma once

#include "base/output_file.h"
#include "capture/access_recorder.h"
#include "cli/arguments.h"
#include "profile/access_focus.h"

struct access_request {
	struct target_options target;
	struct access_options recorder;
	struct naming_options naming;
	VECTOR(const char *) outputs;
	const char *input;
	const char *focus;
	uint64_t duration_ns; /* 0 for no limit */
	bool json;
	bool strict;
};

void access_request_deinit(struct access_request *request);

/* An argp child, whose input is a struct access_request, zeroed but for the command. */
extern const struct argp access_parser;

/* How a command shows a profile. */
struct access_view {
	struct error *(*analyse)(const struct profile *profile, const struct access_focus *focus,
				 void *context);
	/* These get the same context. */
	output_writer *text, *json, *html;
	void *context;
};

/* Records or reads a profile, and writes each output. */
struct error *access_run(struct access_request *request, const struct access_view *view,
			 struct invocation *invocation);
