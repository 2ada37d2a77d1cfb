/* The flags that say how to sample. */
#pragma once

#include "capture/recorder.h"
#include "cli/arguments.h"

/* An argp child, whose input is a zeroed struct recorder_options. It leaves the rate unset. */
extern const struct argp sampling_parser;
