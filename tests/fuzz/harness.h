/*
 * What the fuzz targets share. A target defines the first two functions, and states what must hold
 * with cmocka's assertions. It runs from the top of the source tree.
 */
#pragma once

#include "base/error.h"
#include "cmocka_all.h"

/* Runs in place of fuzzing when $FUZZ_SEEDS names a folder. */
void fuzz_write_seeds(void);
void fuzz_one(struct cursor input);

/* An input may be several parts, with this between them, so that each can grow by itself. */
#define PART_BREAK "<||>"

/* Empty once there are no more. */
struct cursor input_take_part(struct cursor *input);
/* Up to the first NUL. The caller frees it. */
char *input_text(struct cursor input);

/* A new seed, to write and close. */
FILE *seed_create(void);
void seed_write_part(FILE *seed, struct cursor part);
/* A seed of `head` and then `body`. */
void seed_add(struct cursor head, struct cursor body);
void seed_add_file(struct cursor head, const char *path);
/* A seed for each string literal in a test's source. */
void seed_add_literals(struct cursor head, const char *path);
