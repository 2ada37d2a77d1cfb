/*
 * A report's counters and their ratios. Each of these does nothing for a profile without counters.
 */
#pragma once

#include "analysis/report/report.h"
#include "render/common/json.h"
#include "render/common/table.h"

/* Where room is short the sums go at `drop_order`, and the ratios at the next. */
void counter_columns_add(struct table *table, const struct report *report, unsigned int drop_order);
void counter_cells_add(struct table *table, const struct report *report, uint32_t row);
/* The totals, and why the rows are estimates. */
void counters_explain(const struct terminal *terminal, const struct report *report);

/* Sets "counters" and "ratios" from `sums`, which are a row's or the totals. */
void counters_add_to_json(json_t *object, const struct report *report, const double *sums);
