/*
 * Where a runtime's frames are in a stack. They stand under the call of the interpreter's loop that
 * runs them, so a sample that falls in the loop has one of them as its leaf.
 */
#pragma once

#include "profile/model/profile.h"

static inline bool profile_is_of_runtime(const struct profile *profile, uint32_t location)
{
	return profile_mapping_of(profile, location)->kind == CODE_RUNTIME;
}

struct runtime_span {
	bool exists; /* if not, the rest is 0 */
	size_t innermost, outermost;
	uint32_t interpreter; /* string: the path of its file; 0 if the stack does not reach it */
};

struct runtime_span runtime_span_of(const struct profile *profile, struct profile_stack stack);

/*
 * The index of the frame that a sample is the work of. That is the innermost of the runtime's if
 * the thread waits, or if all below it is the interpreter or its JIT code. Otherwise it is 0.
 */
size_t stack_owner_index(const struct profile *profile, struct profile_stack stack);

/* The length of a function's name without its file, as of "Job.run" in "Job.run (jobs.py)". */
size_t runtime_name_length(const char *name, const char *path);
