/* Why a function is slow, as far as its hot instructions tell: docs/reference/annotate.md. */
#pragma once

#include "analysis/annotate/hot_code.h"

struct findings findings_check(const struct hot_code *hot);
void findings_deinit(struct findings *findings);
