/* In a profile of waiting, a stack ends in a frame that is not code, but the thread's state. */
#pragma once

#include "profile/model/profile.h"

/* "[sleeping]" or "[runnable]". */
const char *wait_state_name(enum wait_state state);

/* Makes the location for a state, in a mapping of CODE_THREAD_STATE. */
uint32_t wait_state_append_location(struct profile *profile, uint32_t mapping,
				    enum wait_state state);

/* WAIT_NONE for code. */
static inline enum wait_state wait_state_at(const struct profile *profile, uint32_t location)
{
	return profile->locations.items[location].state;
}

enum wait_state wait_state_of_stack(const struct profile *profile, struct profile_stack stack);

/*
 * The index of the frame that gets a stack's self cost. That is the leaf, except that all waits
 * end in the scheduler, so a wait is charged to its innermost user frame, if it has one.
 */
size_t stack_self_index(const struct profile *profile, struct profile_stack stack);
