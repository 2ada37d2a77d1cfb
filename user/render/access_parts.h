/* Private to access_output: the words and tables that text, JSON and HTML share. */
#pragma once

#include "render/access_output.h"
#include "render/json.h"
#include "render/table.h"

struct verdict_words {
	const char *id;
	const char *title;
	const char *remedy;
};

extern const struct verdict_words verdict_words[PATTERN_SHARED_DATA + 1];

/* The caller frees each of these texts. */

/* Which method ran, and what became of the samples. */
char *access_describe_recording(const struct profile *profile);
/* What that method cannot see. */
char *contention_describe_limits(const struct contention *contention);
/* How many lines there are, and how many are left out. */
char *contention_describe_outcome(const struct contention *contention);
char *contention_describe_line(const struct contention *contention,
			       const struct contended_line *line);
char *contention_describe_evidence(const struct contention *contention,
				   const struct contended_line *line);
char *contention_describe_thread(const struct contention *contention, const struct line_use *use);

/* Function names, leaf first, less the compiler's own. The strings are the profile's. */
typedef VECTOR(const char *) name_list;
name_list access_stack_names(const struct profile *profile, uint32_t stack);
/* As in "main > work > add". */
char *access_describe_stack(const struct profile *profile, uint32_t stack);

/* One thread's bytes: 'W' written, 'r' only read, '.' neither. */
struct line_picture {
	const struct line_use *use; /* its costliest */
	char bytes[LINE_BYTES + 1];
};

#define MOST_PICTURES 16

/* Fills in one for each of the costliest threads. Returns how many. */
size_t contention_draw_line(const struct contended_line *line, struct line_picture *pictures);

/* Returns how many of the cheapest uses it left out. */
size_t contention_tabulate(const struct contention *contention, const struct contended_line *line,
			   struct table *table);

/* The keys that both commands' JSON starts with. */
json_t *access_recording_json(const struct profile *profile);

/* A page's start and end, and its parts. */
void access_page_begin(FILE *stream, const char *title, const struct profile *profile);
void access_page_end(FILE *stream);
void access_page_element(FILE *stream, const char *tag, const char *style, const char *text);
void access_page_table(FILE *stream, const struct table *table);
