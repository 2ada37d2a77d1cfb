/* Opening and reading files, including those whose paths an untrusted process chose. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

/*
 * Each of these returns a read-only descriptor, or -1 with errno set. Only a regular file is ever
 * opened, so a FIFO cannot block us and a device cannot be set off.
 */
int file_open_regular(const char *path);
/* Also refuses /proc and /sys, where a read can have effects: /proc/kmsg loses what is read. */
int file_open_stored(const char *path);
/* `root_fd` is "/" for the path and for every symlink on the way. */
int file_open_in_root(int root_fd, const char *path);

/* Fills a closed stdin, stdout or stderr, so that no file of ours gets what is meant for it. */
void files_plug_standard_streams(void);

/* An O_PATH descriptor for a directory inside `root_fd`, or -1. */
int directory_open_in_root(int root_fd, const char *path);

/* A nameless in-memory file that holds `bytes`, or -1. */
int file_from_bytes(const void *bytes, size_t size);

/* All of a small text file, as in /proc or /sys, less its last newline; NULL with errno set. */
char *file_read_text(const char *path_format, ...) __attribute__((format(printf, 1, 2)));

/* A file's size and modification time, to detect that it was written to later. */
struct file_stamp {
	uint64_t size;
	uint64_t modified_ns;
};

struct file_stamp file_stamp_of(int fd);
bool file_is_unchanged(int fd, struct file_stamp stamp);
