/* Writes a result so that a file is whole or not there. The path "-" is standard output. */
#pragma once

#include "base/error.h"

/* Need not check its writes: the stream's error flag is. */
typedef struct error *output_writer(FILE *stream, const void *context);

/* Fails if output_file_write() would be refused. Leaves nothing behind. */
struct error *output_file_check(const char *path);

/* Whether writing one would replace the other, however the two are spelled. */
bool output_files_collide(const char *first, const char *second);
bool output_file_is_terminal(const char *path);

/* After a failure to write, errno says why. A device or a pipe is written in place. */
struct error *output_file_write(const char *path, output_writer *writer, const void *context);

/* Passes on the result of a write, unless it failed only as a pipe's reader, such as head, left. */
struct error *output_file_allow_closed_pipe(struct error *error);

/* For a result that can be had again: output_file_write(), through the above. */
struct error *output_file_show(const char *path, output_writer *writer, const void *context);
