#include "render/flame_caption.h"

#include <math.h>
#include <string.h>

const char *flame_unit(const struct flame *flame)
{
	(void)flame;
	return "samples";
}

char *flame_title(const struct flame *flame)
{
	const char *plain = flame_is_comparison(flame) ? "Before and after" : "Flame graph";
	const char *only = NULL;

	vector_for_each(stack, &flame->stacks) {
		const struct profile *profile = flame->profiles[stack->side];
		const struct profile_task *task = profile_task(profile, stack->sample->task);
		const char *name = profile_string(profile, task->process ?: task->comm);

		if (!*name || (only && strcmp(name, only) != 0))
			return xstrdup(plain);
		only = name;
	}
	if (only && flame_is_comparison(flame))
		return xasprintf("%s, before and after", only);
	return xstrdup(only ?: plain);
}

static PRINTF_LIKE(2) void append(char **text, const char *format, ...)
{
	AUTO_FREE char *old = *text;
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *more = xvasprintf(format, arguments);
	va_end(arguments);
	*text = xasprintf("%s%s", old, more);
}

/* A share above zero never reads as zero. */
static void append_share(char **text, double share, const char *what)
{
	if (share >= 0.0001)
		append(text, " · %.2f%% %s", 100 * share, what);
	else if (share > 0)
		append(text, " · under 0.01%% %s", what);
}

char *flame_summary(const struct flame *flame, enum flame_side side)
{
	const struct profile *profile = flame->profiles[side];
	double total = flame->totals[side], truncated = 0;
	double lost = (double)profile_total_lost(profile);
	char *text = xasprintf("%s %s", count_text(total).text, flame_unit(flame));

	vector_for_each(sample, &profile->samples)
		truncated += sample->truncated ? sample->count : 0;
	if (profile->event)
		append(&text, " · %s", profile_string(profile, profile->event));
	if (profile->frequency > 0)
		append(&text, " · %.0f Hz", profile->frequency);
	if (profile->duration_ns)
		append(&text, " · %.1f s", (double)profile->duration_ns / 1e9);
	if (truncated > 0)
		append_share(&text, truncated / total, "truncated");
	if (lost > 0)
		append_share(&text, lost / (lost + total), "lost");
	return text;
}
