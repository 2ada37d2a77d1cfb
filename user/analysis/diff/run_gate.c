#include "analysis/diff/run_gate.h"

#include <math.h>

#include "analysis/common/thresholds.h"

#define MOST_RUNS_ASKED 1000

static struct figure percent_text(double fraction)
{
	struct figure figure = {};

	if (fraction >= 1e4)
		snprintf(figure.text, sizeof(figure.text), "%+.1e%%", 100 * fraction);
	else if (!isnan(fraction))
		snprintf(figure.text, sizeof(figure.text), "%+.1f%%", 100 * fraction);
	return figure;
}

struct figure run_change_text(const struct run_change *change)
{
	return percent_text(run_change_fraction(change));
}

struct figure run_change_interval_text(const struct run_change *change)
{
	struct interval interval = run_change_interval(change);
	struct figure figure = {};

	if (!isnan(interval.low))
		snprintf(figure.text, sizeof(figure.text), "%.20s to %.20s",
			 percent_text(interval.low).text, percent_text(interval.high).text);
	return figure;
}

/*
 * By how much of its samples BEFORE has more missing than AFTER; 0 if that is too little to matter.
 */
static double gap_in(const struct run_comparison *comparison, double before, double after)
{
	double least = UNEVEN_PART_OF_LIMIT * fmax(comparison->limit, USUAL_LIMIT);

	return fabs(before - after) > least ? before - after : 0;
}

static double lost_share(const struct run_side *side)
{
	return side->lost / (side->lost + side->samples);
}

static double lost_gap(const struct run_comparison *comparison)
{
	const struct run_side *sides = comparison->set->sides;

	return gap_in(comparison, lost_share(&sides[BEFORE]), lost_share(&sides[AFTER]));
}

static double truncated_gap(const struct run_comparison *comparison)
{
	const struct run_side *sides = comparison->set->sides;

	return gap_in(comparison, sides[BEFORE].truncated / sides[BEFORE].samples,
		      sides[AFTER].truncated / sides[AFTER].samples);
}

/* It must be over the limit even if all that BEFORE alone missed, a share of its whole, was its. */
static void apply_limit(struct run_comparison *comparison, struct run_change *change, double missed)
{
	double hidden = missed > 0 ?
				missed / (1 - fmin(missed, 0.99)) *
					comparison->total.costs[BEFORE] / change->costs[BEFORE] :
				0;

	change->fails =
		change->verdict == RUN_MORE &&
		1 + run_change_interval(change).low > (1 + comparison->limit) * (1 + hidden);
	if (change->fails)
		comparison->outcome = RUNS_SLOWER;
}

static void apply_limits(struct run_comparison *comparison)
{
	double lost = fmax(0, lost_gap(comparison)), truncated = fmax(0, truncated_gap(comparison));

	apply_limit(comparison, &comparison->total, lost);
	apply_limit(comparison, &comparison->total_against_rest, lost);
	vector_for_each(row, &comparison->rows) {
		apply_limit(comparison, &row->inclusive, lost + truncated);
		apply_limit(comparison, &row->self, lost);
	}
}

static double gain_of(const struct run_change *change)
{
	return isnan(change->change.value) ? change->costs[AFTER] - change->costs[BEFORE] :
					     change->costs[BEFORE] * run_change_fraction(change);
}

/* Of a chain of callers, the nearest to a change moved most for its size. */
static double nearness(const struct run_change *change)
{
	return pow(gain_of(change), 2) / (change->costs[BEFORE] + change->costs[AFTER]);
}

/* The functions whose own cost moved come before the callers that merely pass it on. */
static int importance(const struct run_row *row)
{
	const struct run_change *change = run_row_change(row);

	if (change->fails)
		return row->self.fails ? 4 : 3;
	return row->self.verdict >= RUN_GONE ? 2 : change->verdict >= RUN_GONE;
}

static int compare_rows(const void *a, const void *b, void *context)
{
	const struct cost_rows *names = context;
	const struct run_row *left = a, *right = b;
	int rank = importance(left), order = COMPARE(importance(right), rank);

	if (order)
		return order;
	if (!rank)
		order = COMPARE(right->self.costs[AFTER], left->self.costs[AFTER]);
	else if (rank % 2)
		order = COMPARE(nearness(&right->inclusive), nearness(&left->inclusive));
	else
		order = COMPARE(fabs(gain_of(&right->self)), fabs(gain_of(&left->self)));
	return order ?: cost_rows_compare(names, left->row, right->row);
}

static size_t fewest_runs(const struct run_comparison *comparison)
{
	return MIN(comparison->set->sides[BEFORE].runs.count,
		   comparison->set->sides[AFTER].runs.count);
}

static double log_limit(const struct run_comparison *comparison)
{
	return log1p(fmax(comparison->limit, FINEST_LIMIT));
}

/* A fall may be luck, so only what is beyond its error counts. */
static double distance_to_limit(const struct run_comparison *comparison, struct t_estimate change)
{
	return fabs(log_limit(comparison) -
		    fmax(change.value, fmin(0, change.value + change.error)));
}

/* An estimate at the limit would never be settled, but the truth is likely an error away. */
static double least_distance(const struct run_comparison *comparison, struct t_estimate change)
{
	return fmin(change.error, log_limit(comparison) / 2);
}

/*
 * How many runs a side would likely settle on which side of the limit the change lies, if the noise
 * stays as it is; 0 if these do.
 */
static size_t runs_to_settle(const struct run_comparison *comparison,
			     const struct run_change *change)
{
	double limit = log_limit(comparison);
	double gap = fmax(distance_to_limit(comparison, change->change),
			  least_distance(comparison, change->change));
	size_t runs = fewest_runs(comparison), needed = runs;
	struct t_estimate later = change->change;

	if (!(log1p(run_change_interval(change).high) > limit))
		return 0;
	do {
		needed += 1 + needed / 20;
		later.error = change->change.error * sqrt((double)runs / (double)needed);
		later.freedom = change->change.freedom * (double)(needed - 1) / (double)(runs - 1);
	} while (needed < MOST_RUNS_ASKED &&
		 (estimate_margin(later, LIMIT_CHANCE) + SETTLING_ERRORS * later.error > gap ||
		  (later.value > limit && estimate_p_value(later) >= change->alarm_rate)));
	return MIN(needed, MAX(MOST_RUNS_ASKED, runs + 1));
}

/* Whether it would fail, were the rest known to be unchanged. */
static bool has_outgrown_rest(const struct run_comparison *comparison,
			      const struct run_change *change)
{
	return estimate_p_value(change->relative) < change->alarm_rate &&
	       change->relative.value - estimate_margin(change->relative, LIMIT_CHANCE) >
		       log_limit(comparison);
}

/* Small functions are always in some doubt, so one counts only if it was seen to grow. */
static bool is_worth_settling(const struct run_comparison *comparison,
			      const struct run_change *change)
{
	return change->verdict == RUN_MORE ||
	       (change->verdict <= RUN_WITH_TOTAL &&
		(run_change_share(comparison, change) >= MAJOR_SHARE ||
		 has_outgrown_rest(comparison, change)));
}

/* The change that needs the most runs. */
struct doubt {
	const struct run_row *row; /* NULL for the total */
	const struct run_change *change;
	size_t runs;
};

static void weigh_doubt(const struct run_comparison *comparison, const struct run_row *row,
			const struct run_change *change, struct doubt *worst)
{
	size_t runs =
		is_worth_settling(comparison, change) ? runs_to_settle(comparison, change) : 0;

	if (runs > worst->runs)
		*worst = (struct doubt){ row, change, runs };
}

static void ask_for_more_runs(struct run_comparison *comparison)
{
	struct doubt doubt = { NULL, &comparison->total,
			       runs_to_settle(comparison, &comparison->total) };

	vector_for_each(row, &comparison->rows) {
		weigh_doubt(comparison, row, &row->inclusive, &doubt);
		weigh_doubt(comparison, row, &row->self, &doubt);
	}
	if (!doubt.runs)
		return;

	AUTO_FREE char *name = doubt.row ? cost_row_name(&comparison->set->names, doubt.row->row) :
					   xstrdup("the total");
	bool is_near = distance_to_limit(comparison, doubt.change->change) <
		       least_distance(comparison, doubt.change->change);

	comparison->runs_needed = doubt.runs;
	advice_add(&comparison->advice, "too-few-runs", NULL,
		   "With %zu runs a side there are too few runs to tell whether %s%.200s is "
		   "more than %g%% slower: its change is %s. At this noise, that needs %s "
		   "%zu runs a side%s.",
		   fewest_runs(comparison),
		   doubt.row && doubt.change == &doubt.row->self ? "the self cost of " : "", name,
		   100 * comparison->limit, run_change_interval_text(doubt.change).text,
		   doubt.runs < MOST_RUNS_ASKED ? "about" : "at least", doubt.runs,
		   is_near ? ", and more if the change is as near the limit as it seems" : "");
}

/* Unless the sides took turns, a rest that fell may be a faster machine, which hides a slowdown. */
static void ask_for_turns(struct run_comparison *comparison)
{
	if (comparison->order == RUN_ORDER_TURNS || comparison->order == RUN_ORDER_MIXED)
		return;
	vector_for_each(row, &comparison->rows) {
		const struct run_change *change =
			has_outgrown_rest(comparison, &row->self) ? &row->self : &row->inclusive;

		if (!has_outgrown_rest(comparison, change) || change->is_against_rest)
			continue;

		AUTO_FREE char *name = cost_row_name(&comparison->set->names, row->row);

		advice_add(&comparison->advice, "no-turns", NULL,
			   "Against the rest of its run, %.200s changed by %s. Either the rest got "
			   "faster, or it got slower and the machine faster. Runs that take turns "
			   "(diff -r) tell which.",
			   name, percent_text(expm1(change->relative.value)).text);
		return;
	}
}

static void ask_for_whole_samples(struct run_comparison *comparison)
{
	double lost = lost_gap(comparison), gap = lost ?: truncated_gap(comparison);

	if (gap)
		advice_add(&comparison->advice, "uneven-samples", NULL,
			   "%s more of the samples are %s %s the change, which can hide a slowdown "
			   "or look like one. Record again with %s.",
			   share_text(fabs(gap)).text, lost ? "lost" : "truncated",
			   gap > 0 ? "before" : "after",
			   lost ? "a lower --freq or a larger --hash-storage-size" :
				  "another --unwind or a larger --perf-max-stack-depth");
}

static const struct run_row *find_major(const struct run_comparison *comparison,
					enum run_verdict verdict)
{
	vector_for_each(row, &comparison->rows) {
		if (row->inclusive.verdict == verdict &&
		    run_change_share(comparison, &row->inclusive) >= MAJOR_SHARE)
			return row;
	}
	return NULL;
}

/* A pass vouches for every large function, so none may have slipped by under another name. */
static void ask_for_same_names(struct run_comparison *comparison)
{
	const struct run_row *gone = find_major(comparison, RUN_GONE);
	const struct run_row *new = find_major(comparison, RUN_NEW);

	if (!gone || !new)
		return;

	AUTO_FREE char *old_name = cost_row_name(&comparison->set->names, gone->row);
	AUTO_FREE char *new_name = cost_row_name(&comparison->set->names, new->row);

	advice_add(&comparison->advice, "unmatched-rows", NULL,
		   "%.200s is gone and %.200s is new. Rows are matched by name, so only the total "
		   "judged these. Stripped builds need their symbols to be matched.",
		   old_name, new_name);
}

/* Each reason not to pass is a piece of advice. */
static void look_for_doubt(struct run_comparison *comparison)
{
	size_t count = comparison->advice.items.count;

	ask_for_whole_samples(comparison);
	ask_for_turns(comparison);
	/* More runs would mend neither. */
	if (comparison->advice.items.count == count)
		ask_for_more_runs(comparison);
	ask_for_same_names(comparison);
	comparison->outcome =
		comparison->advice.items.count > count ? RUNS_INCONCLUSIVE : RUNS_PASS;
}

static void ask_for_first_runs(struct run_comparison *comparison)
{
	comparison->outcome = RUNS_INCONCLUSIVE;
	comparison->runs_needed = FIRST_RUNS;
	advice_add(&comparison->advice, "too-few-runs", NULL,
		   "There are too few runs to tell: a single run cannot show the noise between "
		   "runs. Start with %d runs a side.",
		   FIRST_RUNS);
}

static void advise_on_total(struct run_comparison *comparison)
{
	const struct run_change *total =
		comparison->total.fails ? &comparison->total : &comparison->total_against_rest;

	if (total->fails)
		advice_add(&comparison->advice, "total-slower", NULL,
			   "The total rose by %s (%s)%s, which is above the limit of %g%%.",
			   run_change_text(total).text + 1, run_change_interval_text(total).text,
			   total->is_against_rest ? " against the functions that did not change" :
						    "",
			   100 * comparison->limit);
}

static void advise_on_row(struct run_comparison *comparison, const struct run_row *row,
			  const char *report_command)
{
	const struct cost_rows *names = &comparison->set->names;
	const struct run_change *change = run_row_change(row);
	AUTO_FREE char *name = cost_row_name(names, row->row);

	advice_add(&comparison->advice, "function-slower",
		   row_callers_command(names, row->row, report_command),
		   "The %s cost of %.200s rose by %s (%s)%s, which is above the limit of %g%%.",
		   change == &row->self ? "self" : "inclusive", name,
		   run_change_text(change).text + 1, run_change_interval_text(change).text,
		   change->is_against_rest ? " against the rest of its run" : "",
		   100 * comparison->limit);
}

static void add_notes(struct run_comparison *comparison)
{
	const struct run_side *sides = comparison->set->sides;
	double shares[SIDES];

	if (comparison->order == RUN_ORDER_APART)
		text_list_add(&comparison->notes,
			      "The two sides did not take turns, so a machine that changed speed "
			      "between them looks like a change in the total.");
	if (comparison->order == RUN_ORDER_UNKNOWN && comparison->total.verdict >= RUN_LESS)
		text_list_add(&comparison->notes,
			      "The runs have no times. Unless the sides took turns, the change in "
			      "the total may be the machine's.");
	for (enum side side = BEFORE; side < SIDES; side++)
		shares[side] = sides[side].interrupt_cost / (double)sides[side].runs.count /
			       comparison->total.costs[side];
	if (fmax(shares[BEFORE], shares[AFTER]) >= LEAST_TESTED_SHARE)
		text_list_add(&comparison->notes,
			      "Interrupts took %s before and %s after. They count in the total, "
			      "and for no function.",
			      share_text(shares[BEFORE]).text, share_text(shares[AFTER]).text);
	vector_for_each(note, &comparison->set->notes)
		text_list_add(&comparison->notes, "%s", *note);
}

void run_gate_judge(struct run_comparison *comparison, double limit, const char *report_command)
{
	comparison->limit = limit;
	apply_limits(comparison);
	if (comparison->rows.count)
		qsort_r(comparison->rows.items, comparison->rows.count, sizeof(struct run_row),
			compare_rows, (void *)&comparison->set->names);
	add_notes(comparison);
	advise_on_total(comparison);
	if (comparison->rows.count && run_row_change(comparison->rows.items)->fails)
		advise_on_row(comparison, comparison->rows.items, report_command);
	if (fewest_runs(comparison) < 2)
		ask_for_first_runs(comparison);
	else if (comparison->outcome != RUNS_SLOWER)
		look_for_doubt(comparison);
}
