#include "profile/model/waits.h"

const char *wait_state_name(enum wait_state state)
{
	return state == WAIT_SLEEPING ? "[sleeping]" : "[runnable]";
}

uint32_t wait_state_append_location(struct profile *profile, uint32_t mapping,
				    enum wait_state state)
{
	/* Other tools tell locations apart by their addresses. */
	uint32_t id = profile_append_location(profile, mapping, state);
	struct profile_function function = { .name = profile_add_string(profile,
									wait_state_name(state)) };
	struct profile_line line = { .function = profile_add_function(profile, function) };

	profile->locations.items[id].state = state;
	profile_set_lines(profile, id, &line, 1);
	return id;
}

enum wait_state wait_state_of_stack(const struct profile *profile, struct profile_stack stack)
{
	return stack.depth ? wait_state_at(profile, stack.locations[0]) : WAIT_NONE;
}

size_t stack_self_index(const struct profile *profile, struct profile_stack stack)
{
	if (!wait_state_of_stack(profile, stack))
		return 0;
	for (size_t i = 1; i < stack.depth; i++) {
		if (!profile_is_in_kernel(profile, stack.locations[i]))
			return i;
	}
	return 0;
}
