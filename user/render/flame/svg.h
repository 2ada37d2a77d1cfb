/* A flame graph as one SVG image. It is complete without its script, which adds zoom and search. */
#pragma once

#include "render/flame/flame.h"

void svg_write(FILE *stream, const struct flame *flame);
