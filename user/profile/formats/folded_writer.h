/* Folded stacks: `comm;root;…;leaf COUNT`, sorted, with equal lines merged. */
#pragma once

#include "profile/views/frame_labels.h"

void folded_write(FILE *stream, const struct profile *profile, struct frame_style style);
