/*
 * The text of source lines. A program names its own source files, so it could name any secret of
 * the user who reads it. Only scripts and files that are named like source are read, and root reads
 * them with the rights of the program's user.
 */
#pragma once

#include <sys/types.h>

#include "base/interner.h"

struct source_options {
	bool skip;
	VECTOR(const char *)
	folders; /* a file is looked for here by its path, less leading folders */
};

enum source_whereabouts {
	SOURCE_IN_OUR_ROOT,
	SOURCE_IN_OTHER_ROOT,
	SOURCE_OUT_OF_REACH, /* only the options' folders are searched */
};

/* What the paths that a program gives are to be read as. */
struct source_origin {
	enum source_whereabouts place;
	int root_fd, folder_fd; /* for SOURCE_IN_OTHER_ROOT; a relative path starts at the folder */
	uid_t user;
	gid_t group;
	uint64_t as_of_ns; /* a file that was changed later may not be the one that ran */
};

/* In our root, as the binary's owner. */
struct source_origin source_origin_of_binary(int fd);

struct source_file;

/* The source files of one program. */
struct source_text {
	const struct source_options *options;
	struct source_origin origin;
	const char *newer_file; /* the first that was read and is newer than the origin, or NULL */

	/* Private. */
	struct interner paths;
	VECTOR(struct source_file *) files;
	size_t bytes_read;
};

/* The options and the descriptors are borrowed. */
struct source_text source_text_make(const struct source_options *options,
				    struct source_origin origin);
void source_text_deinit(struct source_text *text);

/* Printable, without its indentation, and cut if very long; or NULL. The caller frees it. */
char *source_text_line(struct source_text *text, const char *path, uint32_t line);
/* The same, but indented with spaces. */
char *source_text_indented_line(struct source_text *text, const char *path, uint32_t line);
