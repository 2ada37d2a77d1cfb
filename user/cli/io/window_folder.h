/* The flags for windows, and the folder that gets a file for each. */
#pragma once

#include "capture/recorder/sample_totals.h"
#include "cli/io/output_options.h"

#define DEFAULT_INTERVAL (60 * SECOND)

struct window_folder {
	const char *path;     /* NULL if there is none */
	uint64_t interval_ns; /* 0 if it was not given */
	uint64_t keep;	      /* 0 for all */
	uint64_t max_samples;

	struct profile *unwritten; /* windows that could not be written, as one */
};

/* An argp child, whose input is a zeroed struct window_folder. */
extern const struct argp window_parser;

void window_folder_deinit(struct window_folder *folder);

/* Makes the folder if need be, and refuses one that cannot be written. */
struct error *window_folder_prepare(const struct window_folder *folder);

/*
 * Writes a window, together with any that could not be written before, and removes the files beyond
 * `keep`. If that fails, the user is told and the window is held for the next file. Once too much
 * is held, further samples are counted as lost, in `totals` too unless it is NULL.
 */
void window_folder_add(struct window_folder *folder, const struct output_options *output,
		       const struct profile *window, struct sample_totals *totals);

/*
 * At the end. Windows that are still unwritten go to a new file elsewhere, and that is a failure.
 */
struct error *window_folder_finish(const struct window_folder *folder,
				   const struct output_options *output);

/*
 * When the next window ends: one interval after the last one's deadline, so that windows do not
 * drift. If the last one closed early, or over an interval late, it is one interval from now.
 */
uint64_t window_next_close(uint64_t last_close_ns, uint64_t interval_ns);
