#include "profile/views/name_pattern.h"

#include <string.h>

enum match {
	MATCH_UNTRIED,
	MATCH_NO,
	MATCH_YES,
};

struct error *name_pattern_init(struct name_pattern *pattern, const char *text)
{
	int status = text ? regcomp(&pattern->expression, text, REG_EXTENDED | REG_NOSUB) : 0;
	char cause[128];

	pattern->is_set = text && !status;
	pattern->text = pattern->is_set ? xstrdup(text) : NULL;
	if (!status)
		return NULL;
	regerror(status, &pattern->expression, cause, sizeof(cause));
	return error_advise(error_usage("'%s' is not a regular expression: %s", text, cause),
			    "Put \\ before any of .[(*+?{|^$ that is part of a name.");
}

void name_pattern_deinit(struct name_pattern *pattern)
{
	if (pattern->is_set)
		regfree(&pattern->expression);
	free(pattern->text);
}

bool name_pattern_matches(const struct name_pattern *pattern, const char *name)
{
	return !regexec(&pattern->expression, name, 0, NULL, 0) || !strcmp(name, pattern->text);
}

static bool matches_function(const struct name_pattern *pattern, const struct profile *profile,
			     uint32_t id, uint8_t *memo)
{
	if (memo && memo[id] != MATCH_UNTRIED)
		return memo[id] == MATCH_YES;

	bool matches = name_pattern_matches(pattern, profile_function_name(profile, id));

	if (memo)
		memo[id] = matches ? MATCH_YES : MATCH_NO;
	return matches;
}

bool name_pattern_matches_stack(const struct name_pattern *pattern, const struct profile *profile,
				uint32_t stack, uint8_t *memo)
{
	struct profile_stack frames = profile_stack(profile, stack);

	for (size_t i = 0; i < frames.depth; i++) {
		struct profile_lines lines = profile_lines_of(profile, frames.locations[i]);

		vector_for_each(line, &lines) {
			if (matches_function(pattern, profile, line->function, memo))
				return true;
		}
	}
	return false;
}
