/*
 * The text of source lines. A binary names its own source files, so it could name any secret of
 * the user who reads it. Only files that are named like source are read, and root reads them with
 * the rights of the binary's owner.
 */
#pragma once

#include "base/interner.h"

struct source_options {
	bool skip;
	VECTOR(const char *)
	folders; /* a file is looked for here by its path, less leading folders */
};

struct source_file;

/* The source files of one binary. */
struct source_text {
	const struct source_options *options;
	int binary_fd;
	const char *newer_file; /* the first that was read and is newer than the binary, or NULL */

	/* Private. */
	struct interner paths;
	VECTOR(struct source_file *) files;
	size_t bytes_read;
};

/* The options and the descriptor are borrowed. */
struct source_text source_text_make(const struct source_options *options, int binary_fd);
void source_text_deinit(struct source_text *text);

/* Printable, without its indentation, and cut if very long; or NULL. The caller frees it. */
char *source_text_line(struct source_text *text, const char *path, uint32_t line);
