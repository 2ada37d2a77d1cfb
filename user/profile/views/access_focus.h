/* Picks accesses by name, for --focus. */
#pragma once

#include "profile/model/accesses.h"
#include "profile/views/name_pattern.h"

/*
 * Whether the pattern is found in the name of the variable, the field, or a function of the stack.
 * One that is not set picks everything.
 */
bool access_focus_picks(const struct name_pattern *focus, const struct profile *profile,
			const struct access *access, uint32_t stack);
