/*
 * Tells where the samples went: in words on stderr, as JSON for --stats, and by failing for
 * --strict.
 */
#pragma once

#include "capture/recorder/sample_totals.h"
#include "cli/io/output_options.h"

struct sample_totals_options {
	const char *stats_path; /* NULL for none */
	bool strict;
};

/* An argp child, whose input is a zeroed struct sample_totals_options. */
extern const struct argp sample_totals_parser;

/* Refuses a file for --stats that cannot be written, or that -o names too. */
struct error *sample_totals_options_check(const struct sample_totals_options *options,
					  const struct output_options *output);

void sample_totals_say(const struct sample_totals *totals);
/* For a run that gave one profile: lists its tasks in `totals`, and prints its notes too. */
void sample_totals_say_whole(struct sample_totals *totals, const struct profile *profile);

/* Writes the file for --stats, if a window was taken, and then applies --strict. */
struct error *sample_totals_conclude(const struct sample_totals *totals,
				     const struct sample_totals_options *options);

/* Fails if so many of the samples taken were lost that --strict should. */
struct error *sample_totals_check_losses(double lost, double taken);
