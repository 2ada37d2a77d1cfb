#include "profile/listing/function_match.h"

#include "base/text.h"
#include "profile/listing/overloads.h"
#include "profile/model/runtime_frames.h"

static enum match match_of(const char *symbol, const char *name, const char *system_name)
{
	size_t length = strlen(symbol), name_length = strlen(name);

	if (!strcmp(name, symbol) || !strcmp(system_name, symbol) ||
	    (text_starts_with(symbol, "_Z") && text_starts_with(system_name, symbol) &&
	     system_name[length] == '.'))
		return MATCH_WHOLE;
	if (overload_is_of(symbol, name))
		return MATCH_WITHOUT_PARAMETERS;
	if (name_length > length && text_ends_with(name, symbol) &&
	    strchr(":.", name[name_length - length - 1]))
		return MATCH_UNQUALIFIED;
	return strcasestr(name, symbol) ? MATCH_PART : MATCH_NONE;
}

enum match function_match_in_runtime(const struct profile *profile, uint32_t function,
				     const char *symbol)
{
	const char *name = profile_function_name(profile, function);
	const char *path = profile_string(profile, profile_function(profile, function)->file);
	AUTO_FREE char *bare = xasprintf("%.*s", (int)runtime_name_length(name, path), name);

	if (!strcmp(name, symbol))
		return MATCH_WHOLE;
	if (!strcmp(bare, symbol))
		return MATCH_WITHOUT_PARAMETERS;
	if (text_ends_with(bare, symbol) &&
	    strchr(":.#\\", bare[strlen(bare) - strlen(symbol) - 1]))
		return MATCH_UNQUALIFIED;
	return strcasestr(name, symbol) ? MATCH_PART : MATCH_NONE;
}

bool *function_match_all(const struct profile *profile, const char *symbol, enum match *best)
{
	size_t count = interner_count(&profile->functions);
	AUTO_FREE enum match *matches = xcalloc(count + 1, sizeof(*matches));
	bool *is_best = xcalloc(count + 1, sizeof(*is_best));

	*best = MATCH_NONE;
	for (uint32_t id = 0; id < count; id++) {
		const struct profile_function *function = profile_function(profile, id);

		matches[id] = match_of(symbol, profile_string(profile, function->name),
				       profile_string(profile, function->system_name));
		*best = MAX(*best, matches[id]);
	}
	for (uint32_t id = 0; id < count; id++)
		is_best[id] = *best && matches[id] == *best;
	return is_best;
}
