/* What the readers refuse. docs/formats.md states these. */
#pragma once

/* Of a file, and of what it unpacks to. */
#define PROFILE_MAX_BYTES (1UL << 30)
/* Frames in a stack, inlined ones included. */
#define PROFILE_MAX_DEPTH 16384
/* Up to here a double holds every whole number. */
#define PROFILE_MAX_COUNT 0x1p53
