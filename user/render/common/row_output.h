/* The cells that name a row of `report` or `diff`, as text and as JSON. */
#pragma once

#include "profile/views/cost_rows.h"
#include "render/common/json.h"
#include "render/common/table.h"

/* A column for each key. */
void row_columns_add(struct table *table, const struct cost_rows *rows);
/* `prefix` goes before the last cell, as a tree's branches do. */
void row_cells_add(struct table *table, const struct cost_rows *rows, uint32_t row,
		   const char *prefix);
/* An object with "name", "kind", and a member for each key. */
json_t *row_to_json(const struct cost_rows *rows, uint32_t row);
