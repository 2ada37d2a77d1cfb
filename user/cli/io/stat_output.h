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
	bool was_cut_short; /* the command outlived a run that is in the tally */
	bool is_unread;	    /* the reader of the intervals has left */
};

struct stat_output {
	const struct stat_request *request;
	FILE *held;	/* intervals wait here when they go to a file, which is written whole */
	bool is_unread; /* the reader of the intervals has left */
};

void stat_output_deinit(struct stat_output *output);

struct error *stat_output_interval(struct stat_output *output, const struct stat_counts *counts,
				   double time_s);

/* `rival` is NULL without --vs. */
struct error *stat_output_totals(struct stat_output *output, const struct stat_side *side,
				 const struct stat_side *rival);
