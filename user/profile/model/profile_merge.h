/*
 * Adds profiles up, one at a time, so that only the sum need be held. Equal stacks become one
 * sample. Durations, losses and PROFILE_FACT_TOTAL facts are summed. Any other fact, and the
 * frequency, is kept only if all agree on it. Of notes that differ only in figures, one is kept.
 */
#pragma once

#include "profile/model/profile.h"

struct profile_merger;

struct profile_merger *profile_merger_create(void);
void profile_merger_destroy(struct profile_merger *merger);
DEFINE_AUTO(profile_merger)

/* Refuses a profile of another event than the first one's. */
struct error *profile_merger_add(struct profile_merger *merger, const struct profile *part);
/* Hands over the sum. The merger can then only be destroyed. */
struct profile *profile_merger_finish(struct profile_merger *merger);

/* All of that at once, for profiles that are in memory already. */
struct error *profile_merge(const struct profile *const *parts, size_t count,
			    struct profile **result);
