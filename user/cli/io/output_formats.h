/* The formats that a profile can be written in. A new one is a writer and a row of the table. */
#pragma once

#include "base/output_file.h"
#include "profile/naming/naming.h"
#include "profile/views/frame_labels.h"

struct output_job {
	const struct profile *profile;
	const struct profile *after; /* in a comparison, where `profile` is the one before */
	struct frame_style style;
	const struct naming_options *naming;
	bool no_annotate;
};

struct output_format {
	const char *name;
	const char *endings[2]; /* the usual one first */
	output_writer *write;	/* gets a struct output_job */
	bool can_compare;
	bool is_pprof;
};

/* Rejects a name that is none as wrong usage. */
const struct output_format *output_format_named(const char *name);
/* NULL if the path has no format's ending. */
const struct output_format *output_format_by_ending(const char *path);
