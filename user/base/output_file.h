/*
 * Writes a result atomically, to a temporary file that is then renamed. The path "-" is standard
 * output.
 */
#pragma once

#include "base/error.h"

/* A writer need not check its writes, because the caller checks the stream's error flag. */
typedef struct error *output_writer(FILE *stream, const void *context);

/* Fails if output_file_write() would be refused. Leaves nothing behind. */
struct error *output_file_check(const char *path);

/* Whether writing one would replace the other, however the two are spelled. */
bool output_files_collide(const char *first, const char *second);
bool output_file_is_terminal(const char *path);

/* After a failure to write, errno says why. A device or a pipe is written in place. */
struct error *output_file_write(const char *path, output_writer *writer, const void *context);

/* Returns the error of a write, or NULL if it was EPIPE: a reader such as `head` had exited. */
struct error *output_file_allow_closed_pipe(struct error *error);

/* Like output_file_write(), but a closed pipe is no error. For results that can be made again. */
struct error *output_file_show(const char *path, output_writer *writer, const void *context);
