/* Ratios, verdicts and comparisons of counts. The named cases are published `perf stat` runs. */
#include <math.h>

#include "analysis/stat/stat_comparison.h"
#include "analysis/stat/stat_verdicts.h"
#include "analysis/stat/topdown.h"
#include "base/text.h"
#include "cmocka_all.h"

struct given {
	const char *name;
	double value;
};

#define COUNTS(...) counts_of((const struct given[]){ __VA_ARGS__, {} })

static struct stat_counts counts_of(const struct given *given)
{
	struct stat_counts counts = { .is_command = true };

	for (; given->name; given++) {
		vector_push(&counts.counts, (struct count){ .name = given->name,
							    .canonical_name = xstrdup(given->name),
							    .is_hardware = true,
							    .levels = LEVEL_BOTH });
		count_observe(vector_last(&counts.counts), observation_scale(given->value, 1, 1));
	}
	return counts;
}

static void assert_near(double value, double expected, double tolerance)
{
	if (!(fabs(value - expected) <= tolerance))
		fail_msg("%g is not %g", value, expected);
}

/* `ids` are all the verdicts, each after a space. The first has `words` in its text. */
static void assert_verdicts(const struct stat_counts *counts, const char *ids, const char *words)
{
	AUTO_ADVICE advice = {};
	AUTO_FREE char *found = xstrdup("");

	stat_verdicts_add(counts, "-- ./sort", false, &advice);
	vector_for_each(item, &advice.items) {
		text_append(&found, " %s", item->id);
		assert_true(text_ends_with(item->next, " -- ./sort"));
	}
	assert_string_equal(found, ids);
	if (*ids && !strstr(advice.items.items[0].text, words))
		fail_msg("'%s' lacks '%s'", advice.items.items[0].text, words);
}

static struct stat_counts sorted_input(void)
{
	return COUNTS({ "cycles", 301619631 }, { "instructions", 1455602504 },
		      { "branch-misses", 2773 }, { "branches", 432062143 });
}

static struct stat_counts random_input(void)
{
	return COUNTS({ "cycles", 2334724280 }, { "instructions", 1409457710 },
		      { "branch-misses", 83885665 }, { "branches", 427866447 });
}

TEST(a_detailed_run_gives_its_ratios)
{
	AUTO_STAT_COUNTS counts =
		COUNTS({ "cycles", 14436981204 }, { "instructions", 21655471812 },
		       { "branch-misses", 92418110 }, { "branches", 3101224904 },
		       { "L1-dcache-load-misses", 311902884 }, { "L1-dcache-loads", 5220447301 },
		       { "LLC-load-misses", 29844996 }, { "LLC-loads", 48110207 },
		       { "task-clock", 4812.61 });

	assert_near(stat_counts_ratio(&counts, RATIO_IPC), 1.50, 0.005);
	assert_near(stat_counts_ratio(&counts, RATIO_BRANCH_MISSES), 0.0298, 0.00005);
	assert_near(stat_counts_ratio(&counts, RATIO_L1_MISSES), 0.0597, 0.00005);
	assert_near(stat_counts_ratio(&counts, RATIO_LLC_MISSES), 0.6203, 0.00005);
	assert_near(stat_counts_ratio(&counts, RATIO_GHZ), 3.000, 0.0005);
	assert_verdicts(&counts, " leaning-memory", "62.03% of LLC loads miss (above 30%)");
}

TEST(sorted_input_computes_and_random_input_is_branch_bound)
{
	AUTO_STAT_COUNTS sorted = sorted_input();
	AUTO_STAT_COUNTS random = random_input();

	assert_verdicts(&sorted, " compute-bound", "IPC is 4.83");
	assert_verdicts(&random, " branch-bound", "IPC is 0.60 (under 1) and 19.61% of branches");
}

TEST(a_branch_miss_costs_about_24_cycles)
{
	AUTO_STAT_COUNTS sorted = sorted_input();
	AUTO_STAT_COUNTS random = random_input();
	CLEANUP(stat_comparison_deinit) struct stat_comparison comparison;

	for (size_t i = 0; i < sorted.counts.count; i++) {
		series_add(&sorted.counts.items[i].value, sorted.counts.items[i].value.mean);
		series_add(&random.counts.items[i].value, random.counts.items[i].value.mean);
	}
	stat_comparison_init(&comparison, &random, &sorted, NULL);
	assert_non_null(strstr(vector_last(&comparison.advice.items)->text, "about 24 cycles"));
}

TEST(stride_16_is_memory_bound_and_stride_1_gets_the_caveat)
{
	AUTO_STAT_COUNTS wide =
		COUNTS({ "cycles", 111093819 }, { "instructions", 52848391 },
		       { "L1-dcache-load-misses", 6906832 }, { "L1-dcache-loads", 10534311 });
	AUTO_STAT_COUNTS narrow =
		COUNTS({ "cycles", 163189726 }, { "instructions", 565339998 },
		       { "L1-dcache-load-misses", 50884 }, { "L1-dcache-loads", 83934670 });

	assert_verdicts(&wide, " memory-bound", "IPC is 0.48 (under 1) and 65.57% of L1 loads");
	assert_verdicts(&narrow, " compute-bound", "IPC is 3.46 (at least 3); 0.06% of L1 loads");
	assert_verdicts(&narrow, " compute-bound", "held back by memory bandwidth");
}

TEST(topdown_names_the_backend_first_and_then_branches)
{
	AUTO_STAT_COUNTS counts = COUNTS({ "topdown-retiring", 24 }, { "topdown-bad-spec", 19 },
					 { "topdown-fe-bound", 7 }, { "topdown-be-bound", 50 });

	assert_verdicts(
		&counts, " topdown",
		"backend bound, with 50.00% of the slots: lay the data out better. The next "
		"loss is bad speculation, with 19.00% of the slots: have fewer unpredictable");
}

TEST(older_intel_cores_give_the_same_parts_by_subtraction)
{
	AUTO_STAT_COUNTS counts =
		COUNTS({ "topdown-total-slots", 100 }, { "topdown-slots-issued", 40 },
		       { "topdown-slots-retired", 24 }, { "topdown-fetch-bubbles", 7 },
		       { "topdown-recovery-bubbles", 3 });
	AUTO_FREE topdown_list list = topdown_compute(&counts);

	assert_int_equal(list.count, 1);
	assert_near(list.items->shares[TOPDOWN_BAD_SPECULATION], 0.19, 1e-9);
	assert_near(list.items->shares[TOPDOWN_BACKEND], 0.50, 1e-9);
	assert_true(isnan(list.items->shares[TOPDOWN_CORE]));
}

static struct series series_of(size_t runs, double mean, double error)
{
	return (struct series){ runs, mean, error * error * (double)(runs * (runs - 1)) };
}

static void assert_comparison(struct series first, struct series second, const char *id,
			      const char *words)
{
	struct stat_counts a = { .elapsed_s = first }, b = { .elapsed_s = second };
	CLEANUP(stat_comparison_deinit) struct stat_comparison comparison;

	stat_comparison_init(&comparison, &a, &b, NULL);
	assert_string_equal(comparison.advice.items.items[0].id, id);
	assert_non_null(strstr(comparison.advice.items.items[0].text, words));
}

TEST(two_commands_differ_only_beyond_their_noise)
{
	for (size_t runs = 2; runs <= 10; runs++)
		assert_comparison(series_of(runs, 0.54486, 0.00755),
				  series_of(runs, 0.16404, 0.00933), "differs",
				  "second command is 3.32x as fast");
	assert_comparison(series_of(5, 0.54, 0.01), series_of(5, 0.51, 0.01), "no-difference",
			  "within noise");
}

TEST(the_t_test_agrees_with_the_tables)
{
	/* Two equal series of n runs have 2n - 2 degrees of freedom. */
	static const double cases[][3] = { { 2, 4.303, 0.05 },	{ 5, 2.306, 0.05 },
					   { 5, 5.041, 0.001 }, { 16, 0.683, 0.5 },
					   { 61, 2.617, 0.01 }, { 100000, 1.96, 0.05 } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct series a = series_of((size_t)cases[i][0], 0, M_SQRT1_2), b = a;

		b.mean = cases[i][1];
		assert_near(series_p_value(&a, &b), cases[i][2], cases[i][2] / 100);
		assert_near(series_p_value(&a, &a), 1, 0);
		b.mean = 1e6;
		assert_near(series_p_value(&a, &b), 0, 1e-9);
	}
}

TEST(each_rule_starts_at_its_threshold)
{
	static const struct {
		double instructions, cache_misses, branch_misses;
		const char *ids;
	} cases[] = {
		{ 99, 3.1, 3, " memory-bound" },
		{ 99, 3.1, 3.1, " memory-bound branch-bound" },
		{ 99, 3, 3, " stalled" },
		{ 99, 3, NAN, "" },
		{ 100, 3.1, 3.1, " leaning-memory leaning-branch" },
		{ 299, 2, 2, "" },
		{ 300, 2, 2, " compute-bound" },
		{ 300, 2, 6, " leaning-branch" },
		{ 300, NAN, NAN, "" },
		{ NAN, 50, 50, "" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_STAT_COUNTS counts = COUNTS(
			{ "cycles", 100 }, { "instructions", cases[i].instructions },
			{ "cache-misses", cases[i].cache_misses }, { "cache-references", 100 },
			{ "branch-misses", cases[i].branch_misses }, { "branches", 100 });

		assert_verdicts(&counts, cases[i].ids, "");
	}
}

TEST(system_time_is_judged_only_when_there_is_enough_of_it)
{
	static const struct {
		double clock_ms, user_s, system_s;
		const char *ids;
	} cases[] = { { 1000, 0.69, 0.31, " kernel-bound" },
		      { 1000, 0.71, 0.29, "" },
		      { 4, 0, 0.004, "" },
		      { 1000, 0, 0.1, "" } };

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		AUTO_STAT_COUNTS counts = COUNTS({ "task-clock", cases[i].clock_ms });

		series_add(&counts.user_s, cases[i].user_s);
		series_add(&counts.system_s, cases[i].system_s);
		assert_verdicts(&counts, cases[i].ids, "31.00% of CPU time (above 30%)");
	}
}

TEST(counts_of_different_levels_make_no_ratio)
{
	AUTO_STAT_COUNTS counts = sorted_input();

	counts.counts.items[0].levels = LEVEL_USER;
	assert_true(isnan(stat_counts_ratio(&counts, RATIO_IPC)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_detailed_run_gives_its_ratios),
		cmocka_unit_test(sorted_input_computes_and_random_input_is_branch_bound),
		cmocka_unit_test(a_branch_miss_costs_about_24_cycles),
		cmocka_unit_test(stride_16_is_memory_bound_and_stride_1_gets_the_caveat),
		cmocka_unit_test(topdown_names_the_backend_first_and_then_branches),
		cmocka_unit_test(older_intel_cores_give_the_same_parts_by_subtraction),
		cmocka_unit_test(two_commands_differ_only_beyond_their_noise),
		cmocka_unit_test(the_t_test_agrees_with_the_tables),
		cmocka_unit_test(each_rule_starts_at_its_threshold),
		cmocka_unit_test(system_time_is_judged_only_when_there_is_enough_of_it),
		cmocka_unit_test(counts_of_different_levels_make_no_ratio),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
