/* Which files of a folder are profiles. */
#pragma once

#include "base/error.h"
#include "base/text_list.h"
#include "cli/core/time_span.h"

struct input_folder {
	text_list paths;     /* in order of name */
	size_t ignored;	     /* entries that are not profiles */
	char *first_ignored; /* the name of one */
};

#define AUTO_INPUT_FOLDER CLEANUP(input_folder_deinit) struct input_folder

/*
 * A folder's profiles are its windows, as in bpfprof-20261226T031500.123Z.pb.gz, or if it has none
 * its .pb.gz, .pprof and .folded files. Leaves out windows that their names put outside the span,
 * and opens nothing. Fails if there is no profile at all.
 */
struct error *input_folder_init(struct input_folder *folder, const char *path,
				struct time_span span);
void input_folder_deinit(struct input_folder *folder);
