/* What both pictures say about a profile as a whole. The caller frees each string. */
#pragma once

#include "base/figures.h"
#include "render/flame.h"

/* As in "redis-server", or "Flame graph" when the profile does not say who ran. */
char *flame_title(const struct flame *flame);

/* As in "4,210 samples · cpu-clock at 999 Hz · 4.2 s · 0.10% truncated · 0.02% lost". */
char *flame_summary(const struct flame *flame, enum flame_side side);

/* What a count counts, in the plural. */
const char *flame_unit(const struct flame *flame);
