/* What every command's --json is made with, beside jansson's own json_pack(). */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "base/error.h"
#include "base/text_list.h"

/* Takes any bytes, and makes them printable. NULL gives null. */
json_t *json_text(const char *text);

/* An array of such texts. */
json_t *json_texts(const text_list *texts);

/* In hexadecimal, as text: a JSON number may lose its low bits. */
json_t *json_address(uint64_t address);

/* A whole number is written as one. NaN, which stands for "not known", gives null. */
json_t *json_figure(double value);

/* An output_writer for a json_t, as in output_file_write("-", json_write, root). */
struct error *json_write(FILE *stream, const void *root);
