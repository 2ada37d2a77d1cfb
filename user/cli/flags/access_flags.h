/* The flags that c2c and mem share. */
#pragma once

#include "capture/memory/access_source.h"
#include "capture/recorder/recorder.h"
#include "cli/core/arguments.h"
#include "cli/core/run_length.h"

#define ACCESS_USAGE "[SECONDS]\n-- CMD [ARGS...]\n-i FILE"

struct access_request {
	struct target_options target;
	struct recorder_options recorder;
	struct access_options accesses;
	struct naming_options naming;
	VECTOR(const char *) outputs;
	const char *input;
	const char *focus;
	struct run_length length;
	bool json;
	bool strict;
};

void access_request_deinit(struct access_request *request);

/* An argp child, whose input is a struct access_request, zeroed but for the command. */
extern const struct argp access_parser;
