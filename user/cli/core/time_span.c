#include "cli/core/time_span.h"

#include "base/clock.h"
#include "base/moment.h"
#include "base/text.h"
#include "cli/core/arguments.h"

static bool is_time_ago(const char *text)
{
	const char *unit = text + strspn(text, "0123456789.");

	return unit != text && *unit && !unit[1] && strchr("smhd", *unit);
}

/* A time of day comes after `since_ns`, if that is set, and otherwise before now. */
static uint64_t read_moment(const char *flag, const char *text, uint64_t now_ns, uint64_t since_ns)
{
	uint64_t moment_ns;

	if (!strcmp(text, "now"))
		return now_ns;
	if (is_time_ago(text))
		return now_ns - MIN(argument_duration(flag, text), now_ns);
	if (!moment_parse(text, &moment_ns) &&
	    !moment_parse_time_of_day(text, since_ns ?: now_ns, since_ns, &moment_ns))
		arguments_reject("%s takes a time such as 14:30, 2026-12-26, 2026-12-26T14:30:00Z, "
				 "or 15m for so long ago, not '%s'",
				 flag, text);
	return moment_ns;
}

struct time_span time_span_from_arguments(const char *since, const char *until)
{
	uint64_t now_ns = clock_read(CLOCK_REALTIME) / MILLISECOND * MILLISECOND;
	struct time_span span = {};

	if (!since && !until)
		return span;
	span.since_ns = since ? read_moment("--since", since, now_ns, 0) : 0;
	span.until_ns = read_moment("--until", until ?: "now", now_ns, span.since_ns);
	if (span.since_ns >= span.until_ns)
		arguments_reject("--since (%s) must come before --until (%s)",
				 moment_text(span.since_ns).text, moment_text(span.until_ns).text);
	return span;
}

bool time_span_includes(struct time_span span, uint64_t start_ns, uint64_t duration_ns)
{
	uint64_t length_ns = span.until_ns - span.since_ns;

	if (!time_span_is_set(span))
		return true;
	/* Before the start, these differences wrap around to more than any length. */
	if (duration_ns > length_ns)
		return span.since_ns + length_ns / 2 - start_ns < duration_ns;
	return start_ns + duration_ns / 2 - span.since_ns < length_ns;
}

char *time_span_describe(struct time_span span)
{
	if (!span.since_ns)
		return xasprintf("before %s", moment_text(span.until_ns).text);
	return xasprintf("from %s to %s", moment_text(span.since_ns).text,
			 moment_text(span.until_ns).text);
}
