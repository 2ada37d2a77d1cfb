/* The flags that say how to sample. */
#pragma once

#include "capture/recorder.h"
#include "cli/arguments.h"
#include "profile/frame_labels.h"

/* An argp child, whose input is a zeroed struct recorder_options. It leaves the rate unset. */
extern const struct argp sampling_parser;

/*
 * Sets the usual rate if none was given, and leaves unsampled the frames that `style` would hide.
 */
void sampling_options_settle(struct recorder_options *options, bool has_command,
			     struct frame_style style);
