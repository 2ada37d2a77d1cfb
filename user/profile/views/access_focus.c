#include "profile/views/access_focus.h"

static bool matches(const struct name_pattern *focus, const struct profile *profile,
		    uint32_t string)
{
	return string && name_pattern_matches(focus, profile_string(profile, string));
}

bool access_focus_picks(const struct name_pattern *focus, const struct profile *profile,
			const struct access *access, uint32_t stack)
{
	return !focus->is_set || matches(focus, profile, access->variable) ||
	       matches(focus, profile, access->field) ||
	       name_pattern_matches_stack(focus, profile, stack, NULL);
}
