/*
 * A comparison of any kind, for people and for programs. `least_share` is the inclusive share that
 * a row needs on either side. With NaN, text has the first rows and JSON has all.
 */
#pragma once

#include "analysis/diff/comparison.h"
#include "render/common/json.h"
#include "render/common/terminal.h"

/* The two profiles' sizes and notes, then the rows and the advice. */
void comparison_print(const struct terminal *terminal, const struct comparison *comparison,
		      double least_share);

/* An object, to which a command may add members of its own. */
json_t *comparison_to_json(const struct comparison *comparison, double least_share);
