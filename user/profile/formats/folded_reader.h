/* Reads folded stacks, as any tool writes them. */
#pragma once

#include "base/cursor.h"
#include "profile/model/profile.h"

/*
 * Fills an empty profile. Nothing says that a line's first frame is a thread's name, so it stays
 * a frame, unless [truncated] follows it. A bad row fails the whole read.
 */
struct error *folded_read(struct cursor text, struct profile *profile);
