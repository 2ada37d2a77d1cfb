/* In a profile of waiting, a stack ends in a frame that is no code but the thread's state. */
#pragma once

#include "profile/model/profile.h"

enum wait_state {
	WAIT_NONE,
	WAIT_SLEEPING,
	WAIT_RUNNABLE,
};

enum wait_state wait_state_at(const struct profile *profile, uint32_t location);
enum wait_state wait_state_of_stack(const struct profile *profile, struct profile_stack stack);

/* A label may go on with an address or a suffix. */
bool wait_state_starts_label(const char *label);

/*
 * The index of the frame that bears a stack's self cost. That is the leaf, except that all waits
 * end in the scheduler, so a wait is borne by its innermost user frame, if it has one.
 */
size_t stack_self_index(const struct profile *profile, struct profile_stack stack);

/* Folded text has no units, but only microseconds are written with such frames. */
void waits_restore_unit(struct profile *profile);
