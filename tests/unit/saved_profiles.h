/* Passes profiles through the readers and writers, in memory. */
#pragma once

#include "base/cursor.h"
#include "profile/model/profile.h"

struct error *profile_try_bytes(struct cursor bytes, struct profile **profile);
/* The profile in those bytes. The test fails if they are refused. */
struct profile *profile_from(struct cursor bytes);
/* NULL if they are read; otherwise the cause, which the caller frees. */
char *refusal_of(struct cursor bytes);
void assert_refused(struct cursor bytes, const char *part_of_cause);

/* The caller frees these. */
char *folded_text_of(const struct profile *profile);
char *pprof_bytes_of(const struct profile *profile, size_t *size);
char *gzipped(struct cursor bytes, size_t *size);
/* All that the profile holds, with no ids in it. */
char *describe_profile(const struct profile *profile);
/* The part of that which tells one sample from another. */
void describe_sample(FILE *stream, const struct profile *profile,
		     const struct profile_sample *sample);

/* The same one for the same seed. Its event is always cpu-clock. */
struct profile *random_profile(unsigned int seed);
/* With fewer than `size` samples. */
struct profile *random_profile_within(unsigned int seed, size_t size);
