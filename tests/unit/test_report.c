#include <math.h>

#include "analysis/common/function_roles.h"
#include "analysis/report/report.h"
#include "base/text.h"
#include "cmocka_all.h"
#include "drawn_profiles.h"
#include "profile/model/labels.h"
#include "profile/views/profile_filter.h"
#include "saved_profiles.h"

static struct report *report_with(const struct profile *profile, struct report_options options)
{
	struct report *report = NULL;

	if (!options.keys.count)
		row_keys_add(&options.keys, ROW_SYMBOL);
	options.source = (struct advice_source){ .report_command = "bpfprof report p" };
	assert_null(report_create(profile, options, &report));
	return report;
}

static struct cost cost_named(const struct report *report, const char *name)
{
	for (uint32_t row = 0; row < cost_rows_count(&report->rows); row++) {
		if (!strcmp(cost_row_cell(&report->rows, row, 0), name))
			return costs_of_row(&report->costs, row);
	}
	return (struct cost){};
}

static bool covers(const struct report *report, struct amount amount, double truth)
{
	struct interval interval = report_estimate(report, amount).interval;

	return interval.low <= truth && truth <= interval.high;
}

TEST(intervals_and_sample_sizes_match_worked_examples)
{
	assert_float_equal(share_interval(0.5, 100).low, 0.40383, 1e-5);
	assert_float_equal(share_interval(0.1, 1000).high, 0.12015, 1e-5);
	assert_float_equal(share_interval(0, 10).high, 0.27753, 1e-5);
	assert_true(share_interval(0, 10).low == 0 && share_interval(1, 10).high == 1);
	assert_true(share_samples_needed(0.01, 0.1) == 38031);
	assert_true(share_is_thin(0.01, 6000) && !share_is_thin(0.01, 6100));
	assert_true(share_is_thin(1, 3) && !share_is_thin(1, 12));
}

/* 4,000 trials put three standard errors at 1 point; 200 put them at 4.6. */
TEST(intervals_cover_the_truth_95_times_in_100)
{
	double shares[20], even = 0;
	size_t self_hits = 0, inclusive_hits = 0;

	srand48(1);
	fill_falling_shares(shares, 0, ARRAY_SIZE(shares), 1);
	for (size_t leaf = 0; leaf < ARRAY_SIZE(shares); leaf += 2)
		even += shares[leaf];
	for (size_t round = 0; round < 200; round++) {
		AUTO(profile) profile = drawn_profile(shares, ARRAY_SIZE(shares), 500 + 20 * round);
		AUTO(report) report = report_with(profile, (struct report_options){});

		for (size_t leaf = 0; leaf < ARRAY_SIZE(shares); leaf++) {
			AUTO_FREE char *name = xasprintf("f%zu", leaf);

			self_hits += covers(report, cost_named(report, name).self, shares[leaf]);
		}
		inclusive_hits += covers(report, cost_named(report, "even").inclusive, even);
	}
	print_message("covered: %zu of 4000 self, %zu of 200 inclusive\n", self_hits,
		      inclusive_hits);
	assert_in_range(self_hits, 3760, 3840);
	assert_in_range(inclusive_hits, 181, 199);
}

TEST(shares_go_by_period_and_unequal_periods_widen_the_interval)
{
	AUTO(profile) profile = timed_profile("fast 900\nslow 100\n", 1000, 1);

	profile->samples.items[1].weight *= 9;

	AUTO(report) report = report_with(profile, (struct report_options){});

	assert_float_equal(report_estimate(report, cost_named(report, "slow").self).share, 0.5,
			   1e-9);
	assert_float_equal(report->costs.effective_samples, 360, 1e-3);
}

static void assert_tree(const char *text, struct report_options options, const char *expected)
{
	AUTO(profile) profile = profile_of_text(text);
	AUTO(report) report = report_with(profile, options);
	AUTO_FREE char *nodes = xstrdup("");

	vector_for_each(node, &report->tree.nodes)
		text_append(&nodes, "%u:%s=%g ", node->depth,
			    cost_row_cell(&report->rows, node->row, 0), node->cost.inclusive.count);
	assert_string_equal(nodes, expected);
}

TEST(trees_put_the_costliest_branch_first_and_keep_cut_stacks_apart)
{
	const char *text = "m;a;f;f;x 7\nm;b;f 80\nm;b 3\n[truncated];f 10\n";

	assert_tree(text, (struct report_options){ .wants_tree = true, .least_share = 0.08 },
		    "0:m=90 1:b=83 2:f=80 0:[truncated]=10 1:f=10 ");
	assert_tree(text, (struct report_options){ .callers_of = "f" },
		    "0:f=97 1:b=80 2:m=80 1:[truncated]=10 1:a=7 2:m=7 ");
}

TEST(a_filter_sees_inlined_frames_and_counts_what_it_drops)
{
	AUTO(profile) profile = profile_of_text("m;a;in_[i] 1\nm;a;in_[i];log 2\nm;b 4\n");

	profile_add_loss(profile, "full", 3);
	assert_null(profile_filter_apply(
		(struct profile_filter){ .focus = "^in$", .ignore = "lo+g" }, profile));

	AUTO_FREE char *text = folded_text_of(profile);

	assert_string_equal(text, "m;a;in_[i] 1\n");
	assert_float_equal(overview_of(profile).filtered_out, 6, 0);
	assert_float_equal(overview_of(profile).lost_share, 0.3, 1e-6);
}

TEST(the_share_that_a_filter_kept_is_by_weight)
{
	AUTO(profile) profile = profile_of_text("m;a 1\nm;b 1\n");

	profile->weight_unit = profile_add_string(profile, "nanoseconds");
	profile->samples.items[0].weight = 300;
	profile->samples.items[1].weight = 100;
	assert_null(profile_filter_apply((struct profile_filter){ .focus = "^a$" }, profile));
	assert_non_null(strstr(profile_string(profile, profile->notes.items[0]), "kept: 75.00%"));
}

/* `filler` more functions have 100 samples each. */
static void assert_advice(const char *start, size_t filler, const char *expected)
{
	AUTO_FREE char *text = xstrdup(start);
	AUTO_FREE char *ids = xstrdup("");

	while (filler--)
		text_append(&text, "\nm;f%zu 100", filler);

	AUTO(profile) profile = profile_of_text(text);
	AUTO(report) report = report_with(profile, (struct report_options){});

	vector_for_each(item, &report->advice.items)
		text_append(&ids, "%s%s", *ids ? " " : "", item->id);
	assert_string_equal(ids, expected);
}

TEST(each_rule_fires_at_its_threshold_and_not_below)
{
	assert_advice("m;hot 2000", 80, "hot-spot");
	assert_advice("m;hot 1999", 80, "");
	assert_advice("m;hot;a_[i] 1000\nm;hot;b_[i] 1000", 80, "hot-spot");
	assert_advice("m;warm 499", 95, "flat");
	assert_advice("m;warm 500", 95, "");
	assert_advice("m;malloc;[libc+0x1] 500\nm;operator delete 500\nm;g 900", 80, "allocator");
	assert_advice("m;malloc 800\nm;g 900", 80, "");
	assert_advice("m;copy_[k] 4001", 60, "hot-spot kernel-heavy");
	assert_advice("m;copy_[k] 4000", 60, "hot-spot kernel-spread");
	assert_advice("m;a_[k] 1500\nm;b_[k] 1501", 70, "kernel-spread");
	assert_advice("m;a_[k] 1500\nm;b_[k] 1500", 70, "");
	assert_advice("m;__x64_sys_futex_[k];wake_[k] 500\nm;pthread_mutex_lock 500", 90,
		      "lock-heavy");
	assert_advice("m;pthread_mutex_lock 999", 90, "");
	assert_advice("m;with_lock;work 1500", 85, "");
	assert_advice("m;g 99", 9, "few-samples");
	assert_advice("m;g 100", 9, "");
}

TEST(roles_go_by_whole_words)
{
	assert_true(name_is_lock("sync.(*Mutex).lockSlow") && name_is_lock("_raw_spin_lock"));
	assert_true(name_is_lock("Queue<int>::tryLock") && name_is_lock("__lll_lock_wait"));
	assert_false(name_is_lock("clock_gettime") || name_is_lock("readBlock") ||
		     name_is_lock("vector<std::mutex>::size") ||
		     name_is_lock("_raw_spin_unlock_irqrestore"));
	assert_true(name_is_allocator("_int_free") && name_is_allocator("operator new[]"));
	assert_false(name_is_allocator("free_list_walk") || name_is_allocator("Tree::new"));
}

TEST(counts_that_look_like_periods_are_doubted_though_labels_split_them)
{
	AUTO(profile) profile = profile_of_text("m;f 50000");
	struct profile_sample sample = profile->samples.items[0];
	struct profile_label label = { .key = profile_add_string(profile, "request") };

	assert_null(overview_of(profile).count_warning);
	for (label.number = 1; label.number < 10; label.number++) {
		sample.labels = profile_labels_with(profile, 0, &label, 1);
		profile_add_sample(profile, sample);
	}
	assert_int_equal(profile->samples.count, 10);
	assert_non_null(overview_of(profile).count_warning);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(intervals_and_sample_sizes_match_worked_examples),
		cmocka_unit_test(intervals_cover_the_truth_95_times_in_100),
		cmocka_unit_test(shares_go_by_period_and_unequal_periods_widen_the_interval),
		cmocka_unit_test(trees_put_the_costliest_branch_first_and_keep_cut_stacks_apart),
		cmocka_unit_test(a_filter_sees_inlined_frames_and_counts_what_it_drops),
		cmocka_unit_test(the_share_that_a_filter_kept_is_by_weight),
		cmocka_unit_test(each_rule_fires_at_its_threshold_and_not_below),
		cmocka_unit_test(roles_go_by_whole_words),
		cmocka_unit_test(
			counts_that_look_like_periods_are_doubted_though_labels_split_them),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
