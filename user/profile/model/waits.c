#include "profile/model/waits.h"

#include <string.h>

#include "base/text.h"

#define SLEEPING "[sleeping]"
#define RUNNABLE "[runnable]"

enum wait_state wait_state_at(const struct profile *profile, uint32_t location)
{
	struct profile_lines lines = profile_lines_of(profile, location);
	const char *name =
		lines.count == 1 ? profile_function_name(profile, lines.items->function) : "";

	if (!strcmp(name, SLEEPING))
		return WAIT_SLEEPING;
	return strcmp(name, RUNNABLE) ? WAIT_NONE : WAIT_RUNNABLE;
}

bool wait_state_starts_label(const char *label)
{
	return text_starts_with(label, SLEEPING) || text_starts_with(label, RUNNABLE);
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

void waits_restore_unit(struct profile *profile)
{
	for (uint32_t location = 0; location < profile->locations.count; location++) {
		if (wait_state_at(profile, location))
			profile_set_fact(profile, PROFILE_FACT_COUNT_UNIT, "microseconds");
	}
}
