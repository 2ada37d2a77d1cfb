#include "analysis/diff/run_set.h"

#include <math.h>
#include <string.h>

#include "analysis/common/overview.h"
#include "analysis/diff/interrupts.h"
#include "profile/views/profile_filter.h"

#define MOST_NOTES 10

struct run_set run_set_make(struct row_keys keys, struct frame_style style)
{
	if (!keys.count)
		row_keys_add(&keys, ROW_SYMBOL);
	return (struct run_set){ .names = cost_rows_make(keys, style, false) };
}

void run_set_deinit(struct run_set *set)
{
	for (enum side side = BEFORE; side < SIDES; side++) {
		vector_for_each(run, &set->sides[side].runs)
			vector_deinit(&run->stacks);
		vector_deinit(&set->sides[side].runs);
	}
	cost_rows_deinit(&set->names);
	interner_deinit(&set->stacks);
	text_list_deinit(&set->notes);
	free((char *)set->measure.name);
}

static int compare_ids(const void *a, const void *b)
{
	return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* The key is the rows in order, each once, and then the one that has the self cost. */
static uint32_t add_stack(struct run_set *set, struct row_walk *walk)
{
	size_t count = 0;

	vector_sort(&walk->path, compare_ids);
	vector_for_each(row, &walk->path) {
		if (!count || *row != walk->path.items[count - 1])
			walk->path.items[count++] = *row;
	}
	walk->path.count = count;
	vector_push(&walk->path, walk->self_row);
	return interner_add(&set->stacks, walk->path.items, walk->path.count * sizeof(uint32_t));
}

struct stack_rows run_set_rows(const struct run_set *set, uint32_t stack)
{
	const uint32_t *rows = interner_key(&set->stacks, stack);
	size_t count = interner_key_size(&set->stacks, stack) / sizeof(*rows) - 1;

	return (struct stack_rows){ rows[count], rows, count };
}

static void add_samples(struct run_set *set, struct run_side *side, struct run *run,
			const struct profile *profile, double total_weight)
{
	AUTO_ROW_WALK walk = row_walk_make(&set->names, profile);
	AUTO_INTERNER places = {};

	vector_for_each(sample, &profile->samples) {
		double cost = amount_of_sample(profile, sample).weight / total_weight * run->total;

		if (sample_is_in_interrupt(profile, sample)) {
			side->interrupt_cost += cost;
			continue;
		}
		row_walk_sample(&walk, sample);

		uint32_t id = add_stack(set, &walk);
		uint32_t place = interner_add(&places, &id, sizeof(id));

		while (run->stacks.count <= place)
			vector_push(&run->stacks, (struct run_stack){ .id = id });
		run->stacks.items[place].cost += cost;
	}
}

static bool differ_only_in_figures(const char *a, const char *b)
{
	static const char figures[] = "0123456789.,";

	for (;; a++, b++) {
		a += strspn(a, figures);
		b += strspn(b, figures);
		if (*a != *b || !*a)
			return *a == *b;
	}
}

static void add_note(struct run_set *set, const char *text)
{
	vector_for_each(note, &set->notes) {
		if (differ_only_in_figures(*note, text))
			return;
	}
	if (set->notes.count < MOST_NOTES)
		text_list_add(&set->notes, "%s", text);
}

static void insert_run(struct run_side *side, struct run run)
{
	vector_push(&side->runs, run);
	for (struct run *place = vector_last(&side->runs);
	     place > side->runs.items && place[-1].start_ns > run.start_ns; place--) {
		place[0] = place[-1];
		place[-1] = run;
	}
}

struct error *run_set_add(struct run_set *set, enum side side, const struct profile *profile)
{
	struct overview overview = overview_of(profile);
	struct amount total = amount_of_profile(profile);
	struct measure measure = measure_of(profile, total);
	struct run run = { .start_ns = profile->start_ns, .total = measure.total };

	if (!total.weight && profile_filtered_out(profile))
		return error_advise(error_create("the filters leave no samples of the run"),
				    "Every run of both sides must have some.");
	if (!isnormal(run.total) || run.total < 0 || !isnormal(total.weight))
		return error_advise(error_create("the run has no samples"),
				    "Give it more work, or sample at a higher rate.");
	if (!set->measure.name)
		set->measure = (struct measure){ xstrdup(measure.name), measure.in_seconds, NAN };
	if (!measures_agree(measure, set->measure))
		return error_advise(error_create("the run measures %.60s, and the first one %.60s",
						 measure.name, set->measure.name),
				    "Record every run in the same way.");
	if (overview.has_intervals)
		run.sample_cost = run.total / fmax(1, costs_effective_samples(profile, total));
	add_samples(set, &set->sides[side], &run, profile, total.weight);
	insert_run(&set->sides[side], run);
	set->sides[side].samples += overview.samples;
	set->sides[side].truncated += overview.truncated;
	set->sides[side].lost += overview.lost;
	vector_for_each(note, &profile->notes)
		add_note(set, profile_string(profile, *note));
	return NULL;
}

enum run_order run_set_order(const struct run_set *set)
{
	const struct run *before = set->sides[BEFORE].runs.items;
	const struct run *after = set->sides[AFTER].runs.items;
	size_t befores = set->sides[BEFORE].runs.count, afters = set->sides[AFTER].runs.count;
	bool has_turns = befores == afters;

	if (!before->start_ns || !after->start_ns)
		return RUN_ORDER_UNKNOWN;
	for (size_t i = 1; has_turns && i < befores; i++)
		has_turns = MAX(before[i - 1].start_ns, after[i - 1].start_ns) <
			    MIN(before[i].start_ns, after[i].start_ns);
	if (has_turns)
		return RUN_ORDER_TURNS;
	return before[befores - 1].start_ns < after->start_ns ||
			       after[afters - 1].start_ns < before->start_ns ?
		       RUN_ORDER_APART :
		       RUN_ORDER_MIXED;
}
