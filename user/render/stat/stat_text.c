#include <math.h>

#include "analysis/common/thresholds.h"
#include "analysis/stat/topdown.h"
#include "base/figures.h"
#include "base/text.h"
#include "render/common/advice_output.h"
#include "render/common/table.h"
#include "render/stat/stat_render.h"

static struct figure value_text(double value, const char *unit)
{
	struct figure figure = count_text(unit || value < 10 ? value : round(value));
	const char *point = strchr(figure.text, '.');

	/* Measured figures line up on two places. */
	if (unit && (value == 0 || value >= 0.01) && value < 1e15)
		stpcpy(strchr(figure.text, '\0'), !point ? ".00" : point[2] ? "" : "0");
	return figure;
}

static const char *count_figure(const struct count *count, struct figure *buffer)
{
	if (!count->value.count)
		return count_status_names[count_status(count)];
	*buffer = value_text(count->value.mean, count->unit);
	return buffer->text;
}

static char *count_label(const struct count *count)
{
	return count->is_part ? xasprintf("  %s", count->pmu) :
	       count->pmu && !strstr(count->name, count->pmu) ?
				xasprintf("%s/%s/", count->pmu, count->name) :
				xstrdup(count->name);
}

static const char *branch_health(double rate)
{
	if (rate < HEALTHY_BRANCH_MISS_RATE)
		return " (healthy)";
	return rate > POOR_BRANCH_MISS_RATE ? " (poor)" : "";
}

static char *ratio_words(enum ratio ratio, double value)
{
	const struct ratio_kind *kind = &ratio_kinds[ratio];

	if (isnan(value))
		return xstrdup("");
	if (kind->is_share)
		return xasprintf("%s %s%s", share_text(value).text, kind->words,
				 ratio == RATIO_BRANCH_MISSES ? branch_health(value) : "");
	return xasprintf("%.*f %s", ratio == RATIO_IPC ? 2 : 3, value, kind->words);
}

/* Its ratio, or else its rate. */
static char *count_remark(const struct stat_counts *counts, const struct count *count)
{
	double seconds =
		count->unit ? series_mean(&counts->elapsed_s) : stat_counts_cpu_seconds(counts);
	double rate = series_mean(&count->value) / seconds;

	for (enum ratio ratio = 0; ratio < RATIO_COUNT; ratio++) {
		double value = stat_counts_count_ratio(counts, count, ratio);

		if (!isnan(value))
			return ratio_words(ratio, value);
	}
	if (!isfinite(rate) || rate == 0 || count->is_hardware || count->is_part ||
	    text_ends_with(count->canonical_name, "-clock"))
		return xstrdup("");
	return xasprintf("%s a %ssecond", value_text(rate, count->unit).text,
			 count->unit ? "" : "CPU-");
}

static char *scaling_mark(const struct count *count)
{
	if (count_status(count) != COUNT_SCALED)
		return xstrdup("");
	return xasprintf("scaled from %s", share_text(count_coverage(count)).text);
}

static void add_error_cell(struct table *table, const struct series *series)
{
	double share = series_error(series) / series->mean;

	if (isnan(share))
		table_skip_cells(table, 1);
	else
		table_add_cell(table, TINT_DIM, "± %s", share_text(share).text);
}

static void add_count_row(struct table *table, const struct stat_counts *counts,
			  const struct count *count)
{
	AUTO_FREE char *label = count_label(count), *remark = count_remark(counts, count);
	enum tint tint = count->value.count ? TINT_PLAIN : TINT_DIM;
	struct figure buffer;

	table_add_cell(table, tint, "%s", count_figure(count, &buffer));
	table_add_cell(table, TINT_YELLOW, "%s", count_status(count) == COUNT_SCALED ? "*" : "");
	table_add_cell(table, tint, "%s", count->value.count && count->unit ? count->unit : "");
	table_add_cell(table, tint, "%s", label);
	add_error_cell(table, &count->value);
	table_add_cell(table, TINT_CYAN, "%s", remark);
}

static void add_time_row(struct table *table, const char *name, const struct series *seconds,
			 const char *remark)
{
	if (!seconds->count)
		return;
	table_add_cell(table, TINT_PLAIN, "%s", value_text(1000 * seconds->mean, "ms").text);
	table_skip_cells(table, 1);
	table_add_cell(table, TINT_PLAIN, "ms");
	table_add_cell(table, TINT_PLAIN, "%s", name);
	add_error_cell(table, seconds);
	table_add_cell(table, TINT_CYAN, "%s", remark);
}

static void print_counts(const struct terminal *terminal, const struct stat_counts *counts)
{
	static const enum column_kind kinds[] = { COLUMN_FIGURE, COLUMN_MARK,	COLUMN_WORD,
						  COLUMN_WORD,	 COLUMN_FIGURE, COLUMN_WORD };
	AUTO_FREE char *kernel =
		ratio_words(RATIO_KERNEL_SHARE, stat_counts_ratio(counts, RATIO_KERNEL_SHARE));
	AUTO_TABLE table = {};

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		table_add_column(&table, "", kinds[i], COLUMN_ESSENTIAL);
	add_time_row(&table, "elapsed", &counts->elapsed_s, "");
	add_time_row(&table, "user", &counts->user_s, "");
	add_time_row(&table, "system", &counts->system_s, kernel);
	vector_for_each(count, &counts->counts)
		add_count_row(&table, counts, count);
	table_print(&table, terminal);
}

static void print_topdown(const struct terminal *terminal, const struct topdown *topdown)
{
	AUTO_TABLE table = {};

	fputc('\n', terminal->stream);
	terminal_paragraph(terminal, TINT_BOLD, "Issue slots%s%s", topdown->pmu ? " of " : "",
			   topdown->pmu ?: "");
	table_add_column(&table, "", COLUMN_WORD, COLUMN_ESSENTIAL);
	table_add_column(&table, "", COLUMN_FIGURE, COLUMN_ESSENTIAL);
	for (int part = 0; part < TOPDOWN_PARTS; part++) {
		bool is_half = part % TOPDOWN_STRIDE;
		enum tint tint = is_half ? TINT_DIM : TINT_PLAIN;

		if (isnan(topdown->shares[part]))
			continue;
		table_add_cell(&table, tint, "%*s%s", is_half ? 4 : 2, "",
			       topdown_kinds[part].name);
		table_add_cell(&table, tint, "%s", share_text(topdown->shares[part]).text);
	}
	table_print(&table, terminal);
}

static bool is_missing_because(const struct count *count, const char *missing_reason)
{
	return !count->is_part && !count->value.count &&
	       !strcmp(count->missing_reason, missing_reason);
}

/* A sentence for each reason, at the first count that has it. */
static void print_missing_reason(const struct terminal *terminal, const struct stat_counts *counts,
				 const struct count *first)
{
	AUTO_FREE char *names = xstrdup("");

	vector_for_each(count, &counts->counts) {
		if (!is_missing_because(count, first->missing_reason))
			continue;
		if (count < first)
			return;
		text_append(&names, "%s%s", *names ? ", " : "", count->name);
	}
	terminal_paragraph(terminal, TINT_YELLOW, "No count, as %s: %s.", first->missing_reason,
			   names);
}

static void print_scaling(const struct terminal *terminal, const struct stat_counts *counts)
{
	double least = NAN, most = NAN;

	vector_for_each(count, &counts->counts) {
		if (count_status(count) == COUNT_SCALED) {
			least = fmin(least, count_coverage(count));
			most = fmax(most, count_coverage(count));
		}
	}
	if (!isnan(least))
		terminal_paragraph(
			terminal, TINT_YELLOW,
			"* An estimate, scaled from the %s%% of the time for which it had a "
			"counter. Fewer events give exact counts.",
			share_range_text(least, most).text);
}

static bool has_footnotes(const struct stat_counts *counts, const struct advice *verdicts)
{
	vector_for_each(count, &counts->counts) {
		if (count_status(count) != COUNT_COUNTED)
			return true;
	}
	return counts->notes.count || verdicts->skipped.count || !verdicts->items.count;
}

void stat_counts_print(const struct terminal *terminal, const char *title,
		       const struct stat_counts *counts, const struct advice *verdicts)
{
	AUTO_FREE topdown_list topdowns = topdown_compute(counts);
	size_t runs = counts->elapsed_s.count;

	if (runs > 1)
		terminal_paragraph(terminal, TINT_BOLD,
				   "%s: mean of %zu runs, ± its standard error", title, runs);
	else
		terminal_paragraph(terminal, TINT_BOLD, "%s", title);
	print_counts(terminal, counts);
	vector_for_each(topdown, &topdowns)
		print_topdown(terminal, topdown);
	if (has_footnotes(counts, verdicts))
		fputc('\n', terminal->stream);
	print_scaling(terminal, counts);
	vector_for_each(count, &counts->counts) {
		if (is_missing_because(count, count->missing_reason))
			print_missing_reason(terminal, counts, count);
	}
	vector_for_each(note, &counts->notes)
		terminal_paragraph(terminal, TINT_PLAIN, "%s", *note);
	advice_print(terminal, verdicts);
	if (!verdicts->items.count && !verdicts->skipped.count)
		terminal_paragraph(terminal, TINT_PLAIN,
				   "Nothing stands out: no rule's threshold is passed.");
	else if (!verdicts->items.count)
		terminal_paragraph(
			terminal, TINT_PLAIN,
			"Nothing stands out in what could be judged. To see where the time "
			"goes, sample the same target with `bpfprof record`.");
}

/* Not a table, whose widths would change from one interval to the next. */
void stat_counts_print_interval(const struct terminal *terminal, const struct stat_counts *counts,
				double time_s)
{
	vector_for_each(count, &counts->counts) {
		if (count->is_unsupported)
			continue;

		AUTO_FREE char *label = count_label(count), *remark = count_remark(counts, count);
		AUTO_FREE char *mark = scaling_mark(count);
		struct figure buffer;
		AUTO_FREE char *line =
			xasprintf("%9.3f %17s %-2s %-*s", time_s, count_figure(count, &buffer),
				  count->unit ?: "", *remark || *mark ? 22 : 0, label);

		text_append(&line, "%s%s%s%s", *remark ? "  " : "", remark, *mark ? "  " : "",
			    mark);
		text_make_printable(line);
		fprintf(terminal->stream, "%s\n", line);
	}
}

static void add_mean_cell(struct table *table, const struct series *series, const char *unit)
{
	if (unit && !strcmp(unit, "s"))
		table_add_cell(table, TINT_PLAIN, "%s", seconds_text(series->mean).text);
	else
		table_add_cell(table, TINT_PLAIN, "%s%s%s", value_text(series->mean, unit).text,
			       unit ? " " : "", unit ?: "");
}

void stat_comparison_print(const struct terminal *terminal,
			   const struct stat_comparison *comparison)
{
	AUTO_TABLE table = {};

	table_add_column(&table, "", COLUMN_TEXT, COLUMN_ESSENTIAL);
	table_add_column(&table, "First", COLUMN_FIGURE, COLUMN_ESSENTIAL);
	table_add_column(&table, "Second", COLUMN_FIGURE, COLUMN_ESSENTIAL);
	table_add_column(&table, "Ratio", COLUMN_FIGURE, COLUMN_ESSENTIAL);
	table_add_column(&table, "Difference", COLUMN_WORD, COLUMN_ESSENTIAL);
	vector_for_each(row, &comparison->rows) {
		table_add_cell(&table, TINT_PLAIN, "%s", row->name);
		add_mean_cell(&table, row->first, row->unit);
		add_mean_cell(&table, row->second, row->unit);
		if (isnan(row->ratio))
			table_skip_cells(&table, 1);
		else
			table_add_cell(&table, TINT_PLAIN, "%.2fx", row->ratio);
		table_add_cell(&table, row->is_significant ? TINT_BOLD : TINT_DIM, "%s",
			       row->is_significant ? "significant" :
			       isnan(row->p_value) ? "not tested" :
						     "within noise");
	}
	table_print(&table, terminal);
	advice_print(terminal, &comparison->advice);
}
