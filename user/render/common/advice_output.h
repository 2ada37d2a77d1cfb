/* An analysis's conclusions, and the rules that it could not evaluate. */
#pragma once

#include "analysis/common/advice.h"
#include "render/common/json.h"
#include "render/common/terminal.h"

void advice_print(const struct terminal *terminal, const struct advice *advice);

/* Sets "not_evaluated" and, unless it is NULL, `key` for the conclusions. */
void advice_add_to_json(json_t *object, const char *key, const struct advice *advice);
