/* Private to access_output: what the outputs of c2c and mem share. */
#pragma once

#include "render/common/json.h"
#include "render/common/table.h"
#include "render/memory/access_output.h"

/* Which method ran, and what became of the samples. The caller frees it. */
char *access_describe_recording(const struct profile *profile);

/* The keys that both commands' JSON starts with. */
json_t *access_recording_json(const struct profile *profile);

/* A page's start and end, and its parts. */
void access_page_begin(FILE *stream, const char *title, const struct profile *profile);
void access_page_end(FILE *stream);
void access_page_element(FILE *stream, const char *tag, const char *style, const char *text);
void access_page_table(FILE *stream, const struct table *table);
