/* Adds profiles up. */
#pragma once

#include "profile/profile.h"

/*
 * Makes one profile of several, and refuses those of different events. Equal stacks become one
 * sample. Durations, losses and PROFILE_FACT_TOTAL facts are summed. Any other fact, and the
 * frequency, is kept only if all agree on it.
 */
struct error *profile_merge(const struct profile *const *parts, size_t count,
			    struct profile **result);
