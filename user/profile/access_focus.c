#include "profile/access_focus.h"

#include "base/text.h"
#include "profile/profile_filter.h"

struct error *access_focus_init(struct access_focus *focus, const char *expression)
{
	TRY(profile_filter_check((struct profile_filter){ .focus = expression }));
	focus->is_set =
		expression && !regcomp(&focus->expression, expression, REG_EXTENDED | REG_NOSUB);
	return NULL;
}

void access_focus_deinit(struct access_focus *focus)
{
	if (focus->is_set)
		regfree(&focus->expression);
}

static bool matches(const struct access_focus *focus, const struct profile *profile,
		    uint32_t string)
{
	return string && !regexec(&focus->expression, profile_string(profile, string), 0, NULL, 0);
}

bool access_focus_picks(const struct access_focus *focus, const struct profile *profile,
			const struct access *access, uint32_t stack)
{
	struct profile_stack frames = profile_stack(profile, stack);

	if (!focus->is_set || matches(focus, profile, access->variable) ||
	    matches(focus, profile, access->field))
		return true;
	for (size_t i = 0; i < frames.depth; i++) {
		const struct profile_location *location =
			&profile->locations.items[frames.locations[i]];

		for (size_t line = location->first_line;
		     line < location->first_line + location->line_count; line++) {
			if (matches(focus, profile,
				    profile_function(profile, profile->lines.items[line].function)
					    ->name))
				return true;
		}
	}
	return false;
}

bool is_system_source(const char *path)
{
	return strstr(path, "/include/c++/") || text_starts_with(path, "/usr/lib/gcc/") ||
	       text_starts_with(path, "/rustc/");
}

struct source_place source_place_of(const struct profile *profile, uint32_t stack)
{
	struct profile_stack frames = profile_stack(profile, stack);
	struct source_place place = { "", "", "", 0 };

	if (!frames.depth)
		return place;

	const struct profile_location *leaf = &profile->locations.items[frames.locations[0]];

	place.binary = profile_string(profile, profile->mappings.items[leaf->mapping].path);
	for (size_t i = 0; i < leaf->line_count && (!i || is_system_source(place.file)); i++) {
		struct profile_line line = profile->lines.items[leaf->first_line + i];

		place.function =
			profile_string(profile, profile_function(profile, line.function)->name);
		place.file =
			profile_string(profile, profile_function(profile, line.function)->file);
		place.line = line.line;
	}
	return place;
}
