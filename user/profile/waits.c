#include "profile/waits.h"

#include <string.h>

enum wait_state wait_state_at(const struct profile *profile, uint32_t location)
{
	const struct profile_location *place = &profile->locations.items[location];

	if (place->line_count != 1)
		return WAIT_NONE;

	uint32_t function = profile->lines.items[place->first_line].function;
	const char *name = profile_string(profile, profile_function(profile, function)->name);

	if (!strcmp(name, "[sleeping]"))
		return WAIT_SLEEPING;
	return strcmp(name, "[runnable]") ? WAIT_NONE : WAIT_RUNNABLE;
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
		if (profile_mapping_of(profile, stack.locations[i])->kind != CODE_KERNEL)
			return i;
	}
	return 0;
}

void waits_restore_unit(struct profile *profile)
{
	for (uint32_t location = 0; location < profile->locations.count; location++) {
		if (wait_state_at(profile, location))
			profile_set_fact(profile, PROFILE_FACT_COUNT_UNIT, "microseconds");
	}
}
