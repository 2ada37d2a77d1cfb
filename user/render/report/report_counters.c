#include "render/report/report_counters.h"

#include <math.h>

#include "base/clock.h"
#include "base/figures.h"
#include "base/text.h"

static const char *counter_name(const struct report *report, size_t index)
{
	return profile_string(report->profile, report->profile->counters.items[index]);
}

static struct figure sum_text(const struct report *report, const double *sums, size_t index)
{
	return counter_is_clock(counter_name(report, index)) ? seconds_text(sums[index] / SECOND) :
							       count_text(sums[index]);
}

static struct figure ratio_text(struct counter_ratio ratio, const double *sums)
{
	double value = counter_ratio_of(ratio, sums);
	struct figure figure = { "-" };

	if (isnan(value))
		return figure;
	if (ratio_kinds[ratio.ratio].is_share)
		return value > 1 ? (struct figure){ ">100%" } : share_text(value);
	snprintf(figure.text, sizeof(figure.text), "%.2f", value);
	return figure;
}

static const char *ratio_title(struct counter_ratio ratio)
{
	return ratio.ratio == RATIO_IPC ? "IPC" : ratio_kinds[ratio.ratio].key;
}

void counter_columns_add(struct table *table, const struct report *report, unsigned int drop_order)
{
	for (size_t i = 0; i < report->counters.count; i++)
		table_add_column(table, counter_name(report, i), COLUMN_FIGURE, drop_order);
	vector_for_each(ratio, &report->counters.ratios)
		table_add_column(table, ratio_title(*ratio), COLUMN_FIGURE, drop_order + 1);
}

void counter_cells_add(struct table *table, const struct report *report, uint32_t row)
{
	if (!report->counters.count)
		return;

	const double *sums = row_counters_of(&report->counters, row);
	bool has_self = costs_of_row(&report->costs, row).self.count > 0;

	for (size_t i = 0; i < report->counters.count; i++)
		table_add_cell(table, TINT_PLAIN, "%s",
			       has_self ? sum_text(report, sums, i).text : "-");
	vector_for_each(ratio, &report->counters.ratios)
		table_add_cell(table, TINT_PLAIN, "%s", ratio_text(*ratio, sums).text);
}

void counters_explain(const struct terminal *terminal, const struct report *report)
{
	const struct row_counters *counters = &report->counters;
	AUTO_FREE char *totals = xstrdup("");

	if (!counters->count)
		return;
	for (size_t i = 0; i < counters->count; i++)
		text_append(&totals, "%s%s %s", i ? ", " : "", counter_name(report, i),
			    sum_text(report, counters->totals, i).text);
	vector_for_each(ratio, &counters->ratios)
		text_append(&totals, ", %s %s", ratio_title(*ratio),
			    ratio_text(*ratio, counters->totals).text);
	terminal_paragraph(
		terminal, TINT_PLAIN,
		"Sampled part: %s. A row's counters are estimates of its self cost: each sample is "
		"charged what was counted since the one before. What follows a task's last sample "
		"before a switch is missed; `bpfprof stat` counts it all.",
		totals);
}

void counters_add_to_json(json_t *object, const struct report *report, const double *sums)
{
	if (!report->counters.count)
		return;

	json_t *counters = json_object(), *ratios = json_object();

	for (size_t i = 0; i < report->counters.count; i++)
		json_object_set_new(counters, counter_name(report, i), json_figure(sums[i]));
	vector_for_each(ratio, &report->counters.ratios)
		json_object_set_new(ratios, ratio_kinds[ratio->ratio].key,
				    json_figure(counter_ratio_of(*ratio, sums)));
	json_object_set_new(object, "counters", counters);
	json_object_set_new(object, "ratios", ratios);
}
