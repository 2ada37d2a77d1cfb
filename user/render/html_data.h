/* The JSON that the flame graph page draws from. web/stacks.js describes it and reads it. */
#pragma once

#include "render/flame.h"

void html_data_write(FILE *stream, const struct flame *flame);
