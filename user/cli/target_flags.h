/* The flags that say what to watch. */
#pragma once

#include "capture/target.h"
#include "cli/arguments.h"

/* An argp child. Its input is a struct target_options, zeroed but for `launch.command`. */
extern const struct argp target_parser;

void target_options_deinit(struct target_options *options);

/* For a next step: the flags, or the command alone, quoted for a shell. The caller frees them. */
char *target_options_spell(const struct target_options *options);
char *command_spell(char *const *command);
