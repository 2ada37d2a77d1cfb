/* The flags that c2c and mem share. */
#pragma once

#include "capture/memory/access_recorder.h"
#include "cli/core/arguments.h"
#include "cli/core/run_length.h"

#define ACCESS_USAGE "[SECONDS]\n-- CMD [ARGS...]\n-i FILE"

struct access_request {
	struct target_options target;
	struct access_options recorder;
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
