#include "drawn_profiles.h"

#include "base/clock.h"
#include "base/text.h"
#include "saved_profiles.h"

struct profile *profile_of_text(const char *text)
{
	return profile_from(cursor_over(text, strlen(text)));
}

struct profile *timed_profile(const char *text, double frequency, double seconds)
{
	struct profile *profile = profile_of_text(text);

	profile->event = profile_add_string(profile, "cpu-clock");
	profile->weight_unit = profile_add_string(profile, "nanoseconds");
	profile->frequency = frequency;
	profile->duration_ns = (uint64_t)(seconds * SECOND);
	vector_for_each(sample, &profile->samples)
		sample->weight = sample->count * SECOND / frequency;
	return profile;
}

struct profile *drawn_profile(const double *shares, size_t count, size_t samples)
{
	AUTO_FREE size_t *hits = xcalloc(count, sizeof(*hits));
	AUTO_FREE char *text = xstrdup("");

	while (samples--) {
		double left = drand48();
		size_t leaf = 0;

		while (leaf + 1 < count && (left -= shares[leaf]) >= 0)
			leaf++;
		hits[leaf]++;
	}
	for (size_t leaf = 0; leaf < count; leaf++)
		text_append(&text, "main;%s;f%zu %zu\n", leaf % 2 ? "odd" : "even", leaf,
			    hits[leaf]);
	return profile_of_text(text);
}

void fill_falling_shares(double *shares, size_t first, size_t count, double total)
{
	double sum = 0;

	for (size_t i = first; i < count; i++)
		sum += 1.0 / (double)(i + 1);
	for (size_t i = first; i < count; i++)
		shares[i] = total / sum / (double)(i + 1);
}
