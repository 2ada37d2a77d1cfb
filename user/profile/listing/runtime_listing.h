/* A function of an interpreted program, as source lines with their samples. */
#pragma once

#include "base/text_list.h"
#include "profile/listing/source_text.h"
#include "profile/model/profile.h"

struct listed_line {
	uint32_t file;	  /* string */
	uint32_t number;  /* 0 for the samples whose line is not known */
	double self;	  /* with the native code that it calls */
	double inclusive; /* with the program's functions that it calls, too */
	char *text;	  /* indented; NULL when the source cannot be read */
};

struct runtime_listing {
	const struct profile *profile;
	const char *name;
	const char *runtime; /* the path of its mapping, as in "[python]" */
	double self, inclusive;
	uint32_t task; /* that ran it most */
	/* By file and number. Several files may have a function of one name. */
	VECTOR(struct listed_line) lines;
	text_list notes;
};

/* Has the sampled lines, with no text. `name` is one of the profile's strings. */
struct runtime_listing runtime_listing_make(const struct profile *profile, const char *name,
					    uint32_t mapping);
void runtime_listing_deinit(struct runtime_listing *listing);

/* Gives the lines their text, and adds those between and just around them. */
void runtime_listing_read_source(struct runtime_listing *listing,
				 const struct source_options *options, struct source_origin origin);

/* The index of the innermost runtime frame from `index` on that has source; else the depth. */
size_t runtime_listing_first_frame(const struct profile *profile, struct profile_stack stack,
				   size_t index);
