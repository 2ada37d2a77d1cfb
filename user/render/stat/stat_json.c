#include <math.h>

#include "analysis/stat/topdown.h"
#include "render/common/advice_output.h"
#include "render/stat/stat_render.h"

static void set_figure(json_t *object, const char *key, double value)
{
	json_object_set_new(object, key, json_figure(value));
}

static json_t *count_to_json(const struct stat_counts *counts, const struct count *count)
{
	bool has_value = count->value.count;
	bool is_whole_number = !count->unit && count->value.count == 1;
	double value = series_mean(&count->value);
	json_t *object = json_pack("{so ss}", "name", json_text(count->name), "status",
				   count_status_names[count_status(count)]);

	set_figure(object, "value", is_whole_number ? round(value) : value);
	set_figure(object, "stderr", series_error(&count->value));
	set_figure(object, "running_share", count_coverage(count));
	json_object_set_new(object, "unit", json_text(count->unit));
	json_object_set_new(object, "pmu", json_text(count->pmu));
	json_object_set_new(object, "reason", json_text(has_value ? NULL : count->missing_reason));
	for (enum ratio ratio = 0; count->is_part && ratio < RATIO_COUNT; ratio++) {
		double figure = stat_counts_count_ratio(counts, count, ratio);

		if (!isnan(figure))
			set_figure(object, ratio_kinds[ratio].key, figure);
	}
	return object;
}

static json_t *counts_to_json(const struct stat_counts *counts)
{
	json_t *events = json_array(), *parts = NULL;

	vector_for_each(count, &counts->counts) {
		json_t *object = count_to_json(counts, count);

		if (!count->is_part && count != vector_last(&counts->counts) && count[1].is_part)
			json_object_set_new(object, "parts", parts = json_array());
		json_array_append_new(count->is_part ? parts : events, object);
	}
	return events;
}

static json_t *topdowns_to_json(const struct stat_counts *counts)
{
	AUTO_FREE topdown_list topdowns = topdown_compute(counts);
	json_t *list = json_array();

	vector_for_each(topdown, &topdowns) {
		json_t *object = json_pack("{so}", "pmu", json_text(topdown->pmu));

		for (int part = 0; part < TOPDOWN_PARTS; part++)
			set_figure(object, topdown_kinds[part].key, topdown->shares[part]);
		json_array_append_new(list, object);
	}
	return list;
}

json_t *stat_counts_to_json(const struct stat_counts *counts, const struct advice *verdicts)
{
	json_t *root = json_object(), *ratios = json_object();

	set_figure(root, "runs", (double)counts->elapsed_s.count);
	set_figure(root, "elapsed_s", series_mean(&counts->elapsed_s));
	set_figure(root, "elapsed_stderr", series_error(&counts->elapsed_s));
	set_figure(root, "user_s", series_mean(&counts->user_s));
	set_figure(root, "system_s", series_mean(&counts->system_s));
	json_object_set_new(root, "events", counts_to_json(counts));
	for (enum ratio ratio = 0; ratio < RATIO_COUNT; ratio++)
		set_figure(ratios, ratio_kinds[ratio].key, stat_counts_ratio(counts, ratio));
	json_object_set_new(root, "ratios", ratios);
	json_object_set_new(root, "topdown", topdowns_to_json(counts));
	json_object_set_new(root, "notes", json_texts(&counts->notes));
	if (verdicts)
		advice_add_to_json(root, "verdicts", verdicts);
	return root;
}

static json_t *row_to_object(const struct stat_comparison_row *row)
{
	return json_pack("{so so so so so so sb}", "name", json_text(row->name), "unit",
			 json_text(row->unit), "first", json_figure(series_mean(row->first)),
			 "second", json_figure(series_mean(row->second)), "ratio",
			 json_figure(row->ratio), "p_value", json_figure(row->p_value),
			 "significant", row->is_significant);
}

json_t *stat_comparison_to_json(const struct stat_comparison *comparison)
{
	json_t *root = row_to_object(comparison->rows.items), *rows = json_array();

	vector_for_each(row, &comparison->rows)
		json_array_append_new(rows, row_to_object(row));
	json_object_set_new(root, "rows", rows);
	set_figure(root, "cycles_per_branch_miss", comparison->cycles_per_branch_miss);
	advice_add_to_json(root, "verdicts", &comparison->advice);
	return root;
}
