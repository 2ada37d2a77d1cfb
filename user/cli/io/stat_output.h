/* Writes what `stat` found: intervals as they come, then the totals with their verdicts. */
#pragma once

#include "analysis/stat/stat_counts.h"
#include "cli/flags/stat_flags.h"

/* The target, or one of the two commands of --vs. */
struct stat_side {
	struct target_options options; /* shares its lists with the request */
	char *title;
	struct stat_counts counts;
	bool is_user_only;
	unsigned int failed_runs;
	bool was_cut_short; /* the command was still running at the end of a counted run */
};

struct stat_output {
	const struct stat_request *request;
	FILE *interval_buffer; /* holds the intervals for a file, which is written whole */
	bool reader_has_left;  /* the pipe that the intervals go to is closed */
};

void stat_output_deinit(struct stat_output *output);

struct error *stat_output_interval(struct stat_output *output, const struct stat_counts *counts,
				   double time_s);

/* `second` is NULL without --vs. */
struct error *stat_output_totals(struct stat_output *output, const struct stat_side *side,
				 const struct stat_side *second);
