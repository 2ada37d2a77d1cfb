/* A flame graph and a table of functions, as one page. docs/pictures.md is its manual. */
#pragma once

#include "render/flame.h"

void html_write(FILE *stream, const struct flame *flame);
