/*
 * Tells where the samples went: in words on stderr, as JSON for --stats, and by failing for
 * --strict.
 */
#pragma once

#include "capture/recorder/sample_totals.h"
#include "cli/io/output_options.h"

struct account_options {
	const char *stats_path; /* NULL for none */
	bool strict;
};

/* An argp child, whose input is a zeroed struct account_options. */
extern const struct argp account_parser;

/* Refuses a file for --stats that cannot be written, or that -o names too. */
struct error *account_options_check(const struct account_options *options,
				    const struct output_options *output);

void account_say(const struct account *account);
/* For a run that gave one profile: adds its tasks to the account, and says its notes too. */
void account_say_whole(struct account *account, const struct profile *profile);

/* Writes the file for --stats, if a window was taken, and then applies --strict. */
struct error *account_conclude(const struct account *account,
			       const struct account_options *options);

/* What --strict makes of that many lost among all that were taken. */
struct error *account_check_losses(double lost, double taken);
