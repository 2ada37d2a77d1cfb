/* Builds the commands that advice suggests, from our own arguments, quoted for a shell. */
#pragma once

#include "capture/host/target.h"
#include "cli/io/view_options.h"

/* The caller frees each of these. */

char *next_command_words(char *const *command);
/* As in "--pid 12" or "-- ./sort data.txt"; "" for every process. */
char *next_command_target(const struct target_options *options);
/* "FILE" for a stream, which cannot be read again. */
char *next_command_file(const char *path);
/* As in "bpfprof report a.pb.gz --focus parse". */
char *next_command_report(const struct view_options *options, struct input_choice choice);
