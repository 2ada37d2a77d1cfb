/*
 * A guess at the files that a command will map, made without running anything. A wrong guess only
 * costs the work that is done for it.
 */
#pragma once

#include "base/text_list.h"

/*
 * Lists up to `most` real paths, the likeliest to run first: the program, or a script's
 * interpreter; the dynamic linker; the C library; and then the other libraries, and theirs.
 */
void command_files_guess(const char *command, size_t most, text_list *paths);
