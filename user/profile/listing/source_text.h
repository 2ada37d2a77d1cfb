/*
 * The text of source lines. A binary names its own source files, so it could name any secret of
 * the user who reads it. Only files that are named like source are read, and root reads them with
 * the rights of the binary's owner.
 */
#pragma once

#include "base/interner.h"

struct source_options {
	bool skip;
	VECTOR(const char *) folders; /* searched for ever shorter endings of a file's path */
};

struct source_file;

/* Set the first two; the rest starts as zeroes. */
struct source_text {
	const struct source_options *options;
	int binary_fd;
	const char *newer_file; /* the first that was read and is newer than the binary, or NULL */

	/* Private. */
	struct interner paths;
	VECTOR(struct source_file *) files;
	size_t bytes_read;
};

void source_text_deinit(struct source_text *text);

/* Printable, without its indentation, and cut if very long; or NULL. The caller frees it. */
char *source_text_line(struct source_text *text, const char *path, uint32_t line);
