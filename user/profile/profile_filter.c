#include "profile/profile_filter.h"

#include <regex.h>

#include "base/figures.h"

enum match {
	MATCH_UNTRIED,
	MATCH_NO,
	MATCH_YES,
};

struct matcher {
	bool is_set;
	regex_t expression;
	uint8_t *by_function; /* enum match */
};

#define AUTO_MATCHER CLEANUP(matcher_deinit) struct matcher

static struct error *matcher_init(struct matcher *matcher, const char *pattern)
{
	int status = pattern ? regcomp(&matcher->expression, pattern, REG_EXTENDED | REG_NOSUB) : 0;
	char cause[128];

	matcher->is_set = pattern && !status;
	if (!status)
		return NULL;
	regerror(status, &matcher->expression, cause, sizeof(cause));
	return error_advise(error_usage("'%s' is not a regular expression: %s", pattern, cause),
			    "Put \\ before any of .[(*+?{|^$ that is part of a name.");
}

static void matcher_deinit(struct matcher *matcher)
{
	if (matcher->is_set)
		regfree(&matcher->expression);
	free(matcher->by_function);
}

static bool matches_function(struct matcher *matcher, const struct profile *profile, uint32_t id)
{
	if (!matcher->by_function)
		matcher->by_function = xcalloc(interner_count(&profile->functions), 1);
	if (matcher->by_function[id] == MATCH_UNTRIED) {
		const char *name = profile_string(profile, profile_function(profile, id)->name);

		matcher->by_function[id] =
			regexec(&matcher->expression, name, 0, NULL, 0) ? MATCH_NO : MATCH_YES;
	}
	return matcher->by_function[id] == MATCH_YES;
}

static bool matches_stack(struct matcher *matcher, const struct profile *profile, uint32_t id)
{
	struct profile_stack stack = profile_stack(profile, id);

	for (size_t i = 0; i < stack.depth; i++) {
		const struct profile_location *location =
			&profile->locations.items[stack.locations[i]];

		for (uint32_t n = 0; n < location->line_count; n++) {
			if (matches_function(
				    matcher, profile,
				    profile->lines.items[location->first_line + n].function))
				return true;
		}
	}
	return false;
}

struct error *profile_filter_check(struct profile_filter filter)
{
	AUTO_MATCHER focus = {};
	AUTO_MATCHER ignore = {};

	return matcher_init(&focus, filter.focus) ?: matcher_init(&ignore, filter.ignore);
}

static void note_filter(struct profile *profile, struct profile_filter filter, double before)
{
	double kept = profile_total_count(profile);
	double earlier = strtod(profile_fact(profile, PROFILE_FACT_FILTERED_OUT) ?: "0", NULL);
	AUTO_FREE char *removed = xasprintf("%.0f", earlier + before - kept);
	AUTO_FREE char *with = filter.focus ? xasprintf(" with '%s'", filter.focus) : NULL;
	AUTO_FREE char *without = filter.ignore ? xasprintf(" without '%s'", filter.ignore) : NULL;

	profile_set_fact(profile, PROFILE_FACT_FILTERED_OUT, removed);
	profile_add_note(profile,
			 "Only stacks%s%s%s were kept: %s of the profile. Shares are of those.",
			 with ?: "", with && without ? " and" : "", without ?: "",
			 share_text(before > 0 ? kept / before : 0).text);
}

struct error *profile_filter_apply(struct profile_filter filter, struct profile *profile)
{
	AUTO_MATCHER focus = {};
	AUTO_MATCHER ignore = {};
	double before = profile_total_count(profile);

	if (!filter.focus && !filter.ignore)
		return NULL;
	TRY(matcher_init(&focus, filter.focus));
	TRY(matcher_init(&ignore, filter.ignore));
	vector_for_each(sample, &profile->samples) {
		if ((focus.is_set && !matches_stack(&focus, profile, sample->stack)) ||
		    (ignore.is_set && matches_stack(&ignore, profile, sample->stack)))
			sample->count = sample->weight = 0;
	}
	profile_drop_empty_samples(profile);
	profile_total_counters(profile);
	note_filter(profile, filter, before);
	return NULL;
}
