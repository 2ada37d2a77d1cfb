/* Private to access_output: the words and tables that c2c's text, JSON and HTML share. */
#pragma once

#include "profile/views/source_place.h"
#include "render/memory/access_parts.h"

/* A picture of a line has a gap after each word. */
#define WORD_BYTES 8

struct verdict_words {
	const char *id;
	const char *title;
	const char *remedy;
};

extern const struct verdict_words verdict_words[PATTERN_SHARED_DATA + 1];

/* The caller frees each of these texts. */

/* What the method of recording cannot see. */
char *contention_describe_limits(const struct contention *contention);
/* How many lines there are, and how many are left out. */
char *contention_describe_outcome(const struct contention *contention);
char *contention_describe_line(const struct contention *contention,
			       const struct contended_line *line);
char *contention_describe_evidence(const struct contention *contention,
				   const struct contended_line *line);
char *contention_describe_thread(const struct contention *contention, const struct line_use *use);

/* Function names, leaf first, without those from system sources. The profile owns the strings. */
typedef VECTOR(const char *) name_list;
name_list contention_stack_names(const struct profile *profile, uint32_t stack);
/* As in "main > work > add". */
char *contention_describe_stack(const struct profile *profile, uint32_t stack);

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
