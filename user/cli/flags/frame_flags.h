/* The flags that say which frames are shown, and what a frame shows. */
#pragma once

#include "cli/core/arguments.h"
#include "profile/views/frame_labels.h"

/* Each is an argp child, whose input is a zeroed struct frame_style. */
extern const struct argp frame_parser;
/* Only -U and -K, which matter to sampling too. */
extern const struct argp stack_half_parser;
