/* What both pictures say about a profile as a whole. */
#pragma once

#include "base/figures.h"
#include "render/flame/flame.h"

/* As in "redis-server", or "Flame graph" when not one program ran. The caller frees it. */
char *flame_title(const struct flame *flame);

/* As in "4,210 samples · cpu-clock · 999 Hz · 4.2 s · 0.02% lost". The caller frees it. */
char *flame_summary(const struct flame *flame, enum flame_side side);

/* As a legend has it. The page's scripts know a kind by this name. */
const char *frame_kind_name(enum frame_kind kind);
