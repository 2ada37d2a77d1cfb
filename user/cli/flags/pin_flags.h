/* What the commands for pinned sampling share: a NAME, and --pin-dir. */
#pragma once

#include "capture/maps/pin.h"
#include "cli/core/arguments.h"

struct pin_flags {
	const char *root;
	const char *name;
	bool needs_name; /* set it to take NAME as an argument */
};

/* An argp child, whose input is a struct pin_flags. */
extern const struct argp pin_parser;
