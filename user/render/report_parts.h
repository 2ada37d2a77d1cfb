/* What `report`, `diff` and the commands like them have in common, as text and as JSON. */
#pragma once

#include "analysis/advice.h"
#include "profile/cost_rows.h"
#include "render/json.h"
#include "render/table.h"

/* Its size, event, losses and notes. `label` starts the first line, and may be "". */
void overview_print(const struct terminal *terminal, const char *label,
		    const struct profile *profile);
json_t *overview_to_json(const struct profile *profile);

void advice_print(const struct terminal *terminal, const struct advice *advice);
/* Sets "advice" and "not_evaluated". */
void advice_add_to_json(json_t *object, const struct advice *advice);

/* A column for each key. */
void row_columns_add(struct table *table, const struct cost_rows *rows);
/* `prefix` goes before the last cell, as a tree's branches do. */
void row_cells_add(struct table *table, const struct cost_rows *rows, uint32_t row,
		   const char *prefix);
/* An object with "name", "kind", and a member for each key. */
json_t *row_to_json(const struct cost_rows *rows, uint32_t row);
