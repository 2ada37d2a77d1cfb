#include "profile/views/profile_filter.h"

#include <math.h>

#include "base/figures.h"
#include "profile/model/values.h"
#include "profile/views/name_pattern.h"
#include "profile/views/weighted_counts.h"

#define FACT_FILTERED_OUT PROFILE_FACT_TOTAL "filtered_out"

struct error *profile_filter_check(struct profile_filter filter)
{
	AUTO_NAME_PATTERN focus = {};
	AUTO_NAME_PATTERN ignore = {};

	return name_pattern_init(&focus, filter.focus) ?: name_pattern_init(&ignore, filter.ignore);
}

double profile_filtered_out(const struct profile *profile)
{
	return fmax(0, strtod(profile_fact(profile, FACT_FILTERED_OUT) ?: "0", NULL));
}

void profile_count_filtered_out(struct profile *profile, double count_before)
{
	AUTO_FREE char *removed = xasprintf("%.0f", profile_filtered_out(profile) + count_before -
							    profile_total_count(profile));

	profile_set_fact(profile, FACT_FILTERED_OUT, removed);
}

/* By weight, as a report's shares are. */
static double kept_share(const struct profile *profile, struct amount before)
{
	return before.weight > 0 ? amount_of_profile(profile).weight / before.weight : 0;
}

static void note_filter(struct profile *profile, struct profile_filter filter, struct amount before)
{
	AUTO_FREE char *with = filter.focus ? xasprintf(" with '%s'", filter.focus) : NULL;
	AUTO_FREE char *without = filter.ignore ? xasprintf(" without '%s'", filter.ignore) : NULL;

	profile_count_filtered_out(profile, before.count);
	profile_add_note(profile,
			 "Only stacks%s%s%s were kept: %s of the profile. Shares are of those.",
			 with ?: "", with && without ? " and" : "", without ?: "",
			 share_text(kept_share(profile, before)).text);
}

static void keep_tasks(const struct task_filter *filter, struct profile *profile)
{
	AUTO_FREE char *wanted = task_filter_describe(filter);
	const char *missing = task_filter_missing_label(filter, profile);
	struct amount before = amount_of_profile(profile);

	vector_for_each(sample, &profile->samples) {
		if (!task_filter_matches(filter, profile, sample))
			profile_empty_sample(profile, sample);
	}
	profile_drop_empty_samples(profile);
	profile_total_counters(profile);
	profile_count_filtered_out(profile, before.count);
	profile_add_note(profile,
			 "Only samples of %s were kept: %s of the profile. Shares are of those.",
			 wanted, share_text(kept_share(profile, before)).text);
	if (missing)
		profile_add_note(profile, "No sample of this profile has the label %s.", missing);
}

struct error *profile_filter_apply(struct profile_filter filter, struct profile *profile)
{
	AUTO_NAME_PATTERN focus = {};
	AUTO_NAME_PATTERN ignore = {};

	if (task_filter_is_set(&filter.tasks))
		keep_tasks(&filter.tasks, profile);
	if (!filter.focus && !filter.ignore)
		return NULL;
	TRY(name_pattern_init(&focus, filter.focus));
	TRY(name_pattern_init(&ignore, filter.ignore));

	struct amount before = amount_of_profile(profile);
	AUTO_FREE uint8_t *focus_memo = xcalloc(interner_count(&profile->functions), 1);
	AUTO_FREE uint8_t *ignore_memo = xcalloc(interner_count(&profile->functions), 1);

	vector_for_each(sample, &profile->samples) {
		if ((focus.is_set &&
		     !name_pattern_matches_stack(&focus, profile, sample->stack, focus_memo)) ||
		    (ignore.is_set &&
		     name_pattern_matches_stack(&ignore, profile, sample->stack, ignore_memo)))
			profile_empty_sample(profile, sample);
	}
	profile_drop_empty_samples(profile);
	profile_total_counters(profile);
	note_filter(profile, filter, before);
	return NULL;
}
