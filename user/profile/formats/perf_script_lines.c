#include "profile/formats/perf_script_lines.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/text.h"
#include "profile/model/slices.h"

#define BLANKS " \t"
#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdef"
#define ADDRESS_WIDTH 16

static char *skip_blanks(char *text)
{
	return text + strspn(text, BLANKS);
}

/* Steps back over any of `set`. */
static char *back_over(const char *start, char *at, const char *set)
{
	while (at > start && strchr(set, at[-1]))
		at--;
	return at;
}

const char *perf_time_parse(const char *text, uint64_t *time_ns)
{
	const char *point = text + strspn(text, DIGITS);
	size_t decimals = *point == '.' ? strspn(point + 1, DIGITS) : 0;
	uint64_t unit_ns = SECOND;

	if (point == text || !decimals || decimals > 9 ||
	    strtoull(text, NULL, 10) >= SLICES_END_OF_TIME / SECOND / 2)
		return NULL;
	*time_ns = strtoull(text, NULL, 10) * SECOND;
	for (size_t i = 1; i <= decimals; i++)
		*time_ns += (point[i] - '0') * (unit_ns /= 10);
	return point + 1 + decimals;
}

/* Reads back from the time: `PID/TID [CPU] DATE CLOCK`. Returns the comm's end, or NULL. */
static char *parse_ids(char *line, char *time, struct perf_sample_line *sample)
{
	char *end = back_over(line, time, BLANKS), *start = back_over(line, end, DIGITS ":.");

	if (end == time)
		return NULL;
	if (memchr(start, ':', end - start)) {
		start = back_over(line, back_over(line, start, BLANKS), DIGITS "-");
		end = back_over(line, start, BLANKS);
	}
	if (end > line && end[-1] == ']')
		end = back_over(line, back_over(line, end, DIGITS "[]-"), BLANKS);
	start = back_over(line, end, DIGITS "/-");
	if (start == end || !isdigit((unsigned char)end[-1]) ||
	    (start > line && !isblank(start[-1])))
		return NULL;

	const char *slash = memchr(start, '/', end - start);

	/* A thread that is on its way out is -1. */
	sample->pid = slash ? MAX((int32_t)strtol(start, NULL, 10), 0) : 0;
	sample->tid = MAX((int32_t)strtol(slash ? slash + 1 : start, NULL, 10), 0);
	return back_over(line, start, BLANKS);
}

/* After the time: `PERIOD EVENT: REST`. */
static void parse_event(char *text, struct perf_sample_line *sample)
{
	char *word = skip_blanks(text), *end = word + strspn(word, DIGITS);
	char *next = skip_blanks(end), *next_end = next + strcspn(next, BLANKS);

	sample->event = "";
	sample->rest = text;
	if (end > word && (!*next || (next > end && next_end[-1] == ':'))) {
		sample->period = strtoull(word, NULL, 10);
		sample->rest = end;
		word = next;
	}
	end = word + strcspn(word, BLANKS);
	if (end > word && end[-1] == ':' && !text_starts_with(word, PERF_RECORD_PREFIX)) {
		end[-1] = '\0';
		sample->event = word;
		sample->rest = end;
	}
}

/* `COMM TID PERIOD EVENT:`, with or without the period, above a call graph. */
static bool parse_without_time(char *line, struct perf_sample_line *sample)
{
	char *end = back_over(line, strchr(line, '\0'), BLANKS);
	char *event = memrchr(line, ' ', end - line);

	if (!event || end[-1] != ':' || !isalpha((unsigned char)event[1]))
		return false;
	*sample = (struct perf_sample_line){ .has_no_time = true };

	char *fields = back_over(line, back_over(line, event, BLANKS), DIGITS);
	char *comm_end = parse_ids(line, fields, sample);

	if (!comm_end) {
		fields = event + 1;
		comm_end = parse_ids(line, fields, sample);
	}
	if (!comm_end)
		return false;
	sample->comm = MIN(skip_blanks(line), comm_end);
	parse_event(fields, sample);
	*comm_end = '\0';
	return true;
}

/*
 * A thread can give itself a name that looks like the fields after it, and a tracepoint's text can
 * too. The true time is the last one that leaves a name of the kernel's length before it.
 */
bool perf_sample_line_parse(char *line, struct perf_sample_line *sample)
{
	char *comm = skip_blanks(line), *comm_end = NULL, *time_end = NULL;

	for (char *colon = line; (colon = strchr(colon, ':')); colon++) {
		struct perf_sample_line found = {};
		char *time = back_over(line, colon, DIGITS ".");

		if ((colon[1] && !isblank(colon[1])) ||
		    perf_time_parse(time, &found.time_ns) != colon)
			continue;

		char *end = parse_ids(line, time, &found);

		if (end && comm_end && end - comm > PERF_COMM_LENGTH)
			break;
		if (end) {
			*sample = found;
			comm_end = end;
			time_end = colon + 1;
		}
	}
	if (!comm_end)
		return parse_without_time(line, sample);
	sample->comm = MIN(comm, comm_end);
	parse_event(time_end, sample);
	*comm_end = '\0';
	return true;
}

/* Both a symbol and a path may hold brackets, as in `f(int) (/tmp/a (deleted))`. */
static char *find_path(char *symbol, char *end)
{
	char *last = NULL;

	if (end == symbol || end[-1] != ')')
		return NULL;
	for (char *at = end; (at = memrchr(symbol, '(', at - symbol));) {
		if (at > symbol && at[-1] != ' ')
			continue;
		if (at[1] == '/' || at[1] == '[' || !strcmp(at, "(inlined)"))
			return at;
		last = last ?: at;
	}
	return last;
}

bool perf_frame_line_parse(char *line, struct perf_frame_line *frame)
{
	char *address = skip_blanks(line), *gap = address + strspn(address, HEX_DIGITS);
	char *symbol = skip_blanks(gap), *end = back_over(symbol, strchr(symbol, '\0'), BLANKS);

	if (address == line || gap == address || (*gap && symbol == gap) ||
	    (*line != '\t' && end[-1] != ')'))
		return false;
	*end = '\0';

	char *path = find_path(symbol, end);

	*frame = (struct perf_frame_line){ strtoull(address, NULL, 16), symbol, "", false };
	if (path) {
		end[-1] = '\0';
		frame->is_inlined = !strcmp(path + 1, "inlined");
		if (!frame->is_inlined && strcmp(path + 1, "[unknown]") != 0)
			frame->path = path + 1;
		end = back_over(symbol, path, BLANKS);
	}

	char *offset = back_over(symbol, end, HEX_DIGITS);

	if (offset - symbol > 3 && text_starts_with(offset - 3, "+0x"))
		end = offset - 3;
	*end = '\0';
	if (!strcmp(symbol, "[unknown]"))
		frame->symbol = "";
	return true;
}

/*
 * Other fields may come first. The frame starts at the last number that is padded as addresses are.
 */
bool perf_frame_line_find(char *rest, struct perf_frame_line *frame)
{
	for (char *gap = strchr(rest, '\0'); (gap = memrchr(rest, ' ', gap - rest));) {
		char *address = back_over(rest, gap, HEX_DIGITS);

		if (address == gap || gap - back_over(rest, address, " ") <= ADDRESS_WIDTH ||
		    address == rest || address[-1] != ' ')
			continue;
		address[-1] = '\t';
		return perf_frame_line_parse(address - 1, frame);
	}
	return false;
}
