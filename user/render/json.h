/* What every command's --json is made with, beside jansson's own json_pack(). */
#pragma once

#include <jansson.h>

#include "base/error.h"

/* Takes any bytes, and makes them printable. NULL gives null. */
json_t *json_text(const char *text);

/* A whole number is written as one. NaN, which stands for "not known", gives null. */
json_t *json_figure(double value);

/* An output_writer for a json_t, as in output_file_write("-", json_write, root). */
struct error *json_write(FILE *stream, const void *root);
