#include "analysis/diff/scaling.h"

#include "analysis/common/thresholds.h"
#include "base/figures.h"
#include "base/text.h"

struct ranking {
	const struct cost_rows *names;
	enum side side;
};

static int compare_self_shares(const void *a, const void *b, void *context)
{
	const struct ranking *ranking = context;
	const struct compared_row *left = a, *right = b;

	return COMPARE(right->self.shares[ranking->side], left->self.shares[ranking->side]) ?:
		       cost_rows_compare(ranking->names, left->row, right->row);
}

static void rank_rows(struct comparison *comparison, enum side side)
{
	struct compared_row *rows = comparison->rows.items;

	if (!rows)
		return;
	qsort_r(rows, comparison->rows.count, sizeof(*rows), compare_self_shares,
		&(struct ranking){ &comparison->names, side });
	for (size_t i = 0; i < comparison->rows.count && rows[i].self.shares[side] > 0; i++) {
		bool is_tied = i && rows[i].self.shares[side] == rows[i - 1].self.shares[side];

		rows[i].ranks[side] = is_tied ? rows[i - 1].ranks[side] : i + 1;
	}
}

static bool is_top_rank(size_t rank)
{
	return rank && rank <= SCALING_RANKS;
}

static bool has_jumped(const struct compared_row *row)
{
	const double *shares = row->self.shares;

	if (!is_top_rank(row->ranks[AFTER]))
		return false;
	if (!is_top_rank(row->ranks[BEFORE]))
		return share_reaches(shares[AFTER], JUMP_NEW_SHARE);
	return row->ranks[BEFORE] >= row->ranks[AFTER] + JUMP_RANK_GAIN ||
	       share_reaches(shares[AFTER], JUMP_SHARE_RATIO * shares[BEFORE]) ||
	       share_reaches(shares[AFTER] - shares[BEFORE], JUMP_SHARE_GAIN);
}

static double gain_of(const struct compared_row *row)
{
	return row->self.shares[AFTER] - row->self.shares[BEFORE];
}

static char *c2c_command(const struct comparison *comparison, uint32_t row, const char *target)
{
	int place = row_keys_find(&comparison->names.keys, ROW_SYMBOL);

	if (place < 0)
		return xasprintf("bpfprof c2c %s", target);

	const char *name = cost_row_cell(&comparison->names, row, place);
	AUTO_FREE char *pattern = xcalloc(2 * strlen(name) + 3, 1);
	char *out = stpcpy(pattern, "^");

	for (; *name; *out++ = *name++) {
		if (strchr(".[\\()*+?{|^$", *name))
			*out++ = '\\';
	}
	*out = '$';

	AUTO_FREE char *quoted = text_quote_for_shell(pattern);

	return xasprintf("bpfprof c2c --focus %s %s", quoted, target);
}

static void advise(struct comparison *comparison, const char *target)
{
	const struct compared_row *worst = NULL;

	vector_for_each(row, &comparison->rows) {
		if (row->jumped && (!worst || gain_of(row) > gain_of(worst)))
			worst = row;
	}
	if (!worst) {
		advice_add(&comparison->advice, "no-jump", NULL,
			   "None of the first %d rows jumped. If more cores still do not help, the "
			   "threads may be waiting rather than running, which --off-cpu shows.",
			   SCALING_RANKS);
		return;
	}

	AUTO_FREE char *name = cost_row_name(&comparison->names, worst->row);
	bool is_noise = comparison->is_tested && !worst->self.share_moved;

	advice_add(
		&comparison->advice, "jumped",
		is_noise ? NULL : c2c_command(comparison, worst->row, target),
		"%.200s goes from %s to %s of the self cost%s. Cost that grows with the cores is "
		"often a contended lock or cache line.",
		name, share_text(worst->self.shares[BEFORE]).text,
		share_text(worst->self.shares[AFTER]).text,
		is_noise ? ", though that is within noise, so record for longer" : "");
}

struct error *scaling_compare(const struct profile *one_core, const struct profile *many_cores,
			      struct comparison_options options, const char *target,
			      struct comparison **result)
{
	TRY(comparison_tabulate(one_core, many_cores, options, result));

	struct comparison *comparison = *result;

	comparison->kind = COMPARISON_SCALING;
	rank_rows(comparison, BEFORE);
	rank_rows(comparison, AFTER);
	if (comparison->sides[BEFORE].measure.total <= 0 ||
	    comparison->sides[AFTER].measure.total <= 0) {
		advice_skip(&comparison->advice, "jumped", "a profile has no samples");
		return NULL;
	}
	vector_for_each(row, &comparison->rows)
		row->jumped = has_jumped(row);
	advise(comparison, target ?: "-p PID");
	return NULL;
}
