/* The flags that say how to sample. */
#pragma once

#include "capture/recorder.h"
#include "cli/arguments.h"

#define DEFAULT_FREQUENCY 99
#define COMMAND_FREQUENCY 999

/* An argp child, whose input is a zeroed struct recorder_options. It leaves the rate unset. */
extern const struct argp sampling_parser;
