#include "base/moment.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "base/memory.h"

struct reading {
	struct tm fields;
	uint64_t fraction_ns;
	bool has_zone;
	long zone_seconds; /* east of UTC */
};

static const char *read_fraction(const char *text, struct reading *reading)
{
	if (*text != '.' || !isdigit((unsigned char)text[1]))
		return text;
	for (uint64_t place = SECOND / 10; isdigit((unsigned char)*++text); place /= 10)
		reading->fraction_ns += (*text - '0') * place;
	return text;
}

/* The time and the zone, which must end the text. */
static bool read_time(const char *text, struct reading *reading)
{
	struct tm zone = {};

	text = strptime(text, "%H:%M", &reading->fields);
	if (text && *text == ':') {
		text = strptime(text, ":%S", &reading->fields);
		text = text ? read_fraction(text, reading) : NULL;
	}
	if (text && *text) {
		text = strptime(text, "%z", &zone);
		reading->has_zone = true;
		reading->zone_seconds = zone.tm_gmtoff;
	}
	return text && !*text;
}

static bool convert(struct reading reading, uint64_t *moment_ns)
{
	reading.fields.tm_isdst = -1;

	time_t seconds = reading.has_zone ? timegm(&reading.fields) - reading.zone_seconds :
					    mktime(&reading.fields);

	*moment_ns = seconds * SECOND + reading.fraction_ns;
	return seconds >= 0 && (uint64_t)seconds < INT64_MAX / SECOND;
}

static bool is_in_calendar(struct tm date)
{
	int day = date.tm_mday;

	timegm(&date);
	return date.tm_mday == day;
}

bool moment_parse(const char *text, uint64_t *moment_ns)
{
	struct reading reading = {};
	const char *rest = strptime(text, "%Y-%m-%d", &reading.fields);

	if (!rest || !is_in_calendar(reading.fields))
		return false;
	reading.has_zone = !strcmp(rest, "Z");
	if (*rest && !reading.has_zone && !(strchr("T ", *rest) && read_time(rest + 1, &reading)))
		return false;
	return convert(reading, moment_ns);
}

bool moment_parse_time_of_day(const char *text, uint64_t anchor_ns, bool is_after,
			      uint64_t *moment_ns)
{
	struct reading reading = {};
	struct tm day;

	if (!read_time(text, &reading))
		return false;

	time_t anchor = (time_t)(anchor_ns / SECOND) + reading.zone_seconds;

	(reading.has_zone ? gmtime_r : localtime_r)(&anchor, &day);
	reading.fields.tm_year = day.tm_year;
	reading.fields.tm_mon = day.tm_mon;
	reading.fields.tm_mday = day.tm_mday;
	if (convert(reading, moment_ns) && (*moment_ns > anchor_ns) == is_after)
		return true;
	reading.fields.tm_mday += is_after ? 1 : -1;
	return convert(reading, moment_ns);
}

struct figure moment_text(uint64_t moment_ns)
{
	time_t seconds = (time_t)(moment_ns / SECOND);
	struct figure figure = {};
	struct tm fields;

	strftime(figure.text, sizeof(figure.text), "%F %T %Z", localtime_r(&seconds, &fields));
	return figure;
}

struct figure moment_exact_text(uint64_t moment_ns)
{
	time_t seconds = (time_t)(moment_ns / SECOND);
	struct figure figure = {};
	struct tm fields;
	size_t length =
		strftime(figure.text, sizeof(figure.text), "%FT%T", gmtime_r(&seconds, &fields));

	length += snprintf(figure.text + length, sizeof(figure.text) - length, ".%09" PRIu64,
			   moment_ns % SECOND);
	while (figure.text[length - 1] == '0')
		length--;
	length -= figure.text[length - 1] == '.';
	memcpy(figure.text + length, "Z", sizeof("Z"));
	return figure;
}
