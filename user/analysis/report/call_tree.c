/*
 * The tree is built from the top down, with no lookup of nodes. Each stack becomes a path of rows.
 * The paths are grouped by their first row, each group by its second, and so on. A group below the
 * least share is dropped at once, so its deeper frames cost nothing.
 */
#include "analysis/report/call_tree.h"

#include <string.h>

#define PATH_END UINT32_MAX

struct path {
	size_t first; /* in builder.steps, where PATH_END follows it */
	struct amount amount;
	uint32_t row; /* at the depth where it was last split */
};

/* A node that is still to be added, with the paths that pass through it. */
struct branch {
	struct call_node node;
	size_t begin, end;
};

struct builder {
	struct cost_rows *rows;
	VECTOR(uint32_t) steps;
	VECTOR(struct path) paths;
	VECTOR(struct branch) pending;
	double least_weight;
	struct call_tree tree;
};

static void builder_deinit(struct builder *builder)
{
	vector_deinit(&builder->steps);
	vector_deinit(&builder->paths);
	vector_deinit(&builder->pending);
}

/* How many frames, from the outermost, lead to the first call of the function; 0 if none does. */
static size_t frames_down_to(const struct row_walk *walk, const char *function)
{
	size_t place = row_keys_find(&walk->rows->keys, ROW_SYMBOL);

	for (size_t count = 1; count <= walk->path.count; count++) {
		uint32_t row = walk->path.items[walk->path.count - count];

		if (!strcmp(cost_row_cell(walk->rows, row, place), function))
			return count;
	}
	return 0;
}

static void add_path(struct builder *builder, const struct row_walk *walk, const char *callers_of,
		     struct amount amount)
{
	size_t count = callers_of ? frames_down_to(walk, callers_of) : walk->path.count;
	/* Calls within a binary, say, are not steps in a tree of binaries. */
	bool merges_repeats = row_keys_find(&walk->rows->keys, ROW_SYMBOL) < 0;

	if (!count || amount.weight <= 0)
		return;
	vector_push(&builder->paths, (struct path){ builder->steps.count, amount, 0 });
	for (size_t i = 0; i < count; i++) {
		uint32_t row =
			walk->path.items[walk->path.count - (callers_of ? count - i : i + 1)];

		if (!i || !merges_repeats || row != *vector_last(&builder->steps))
			vector_push(&builder->steps, row);
	}
	vector_push(&builder->steps, PATH_END);
}

static int compare_paths(const void *a, const void *b)
{
	return COMPARE(((const struct path *)a)->row, ((const struct path *)b)->row);
}

/* The cheapest comes first, so that the costliest is popped first. */
static int compare_branches(const void *a, const void *b, void *rows)
{
	const struct call_node *left = a, *right = b;

	return COMPARE(left->cost.inclusive.weight, right->cost.inclusive.weight) ?:
		       cost_rows_compare(rows, right->row, left->row);
}

static struct branch take_branch(const struct builder *builder, size_t begin, size_t limit,
				 uint32_t depth)
{
	const struct path *paths = builder->paths.items;
	struct branch branch = { { .row = paths[begin].row, .depth = depth }, begin, begin };

	for (; branch.end < limit && paths[branch.end].row == branch.node.row; branch.end++) {
		amount_add(&branch.node.cost.inclusive, paths[branch.end].amount);
		if (builder->steps.items[paths[branch.end].first + depth + 1] == PATH_END)
			amount_add(&branch.node.cost.self, paths[branch.end].amount);
	}
	return branch;
}

static void split(struct builder *builder, size_t begin, size_t end, uint32_t depth)
{
	struct path *paths = builder->paths.items;
	size_t first_new = builder->pending.count;
	bool is_mixed = false;

	for (size_t i = begin; i < end; i++) {
		paths[i].row = builder->steps.items[paths[i].first + depth];
		is_mixed |= paths[i].row != paths[begin].row;
	}
	if (is_mixed)
		qsort(paths + begin, end - begin, sizeof(*paths), compare_paths);
	while (begin < end && paths[begin].row != PATH_END) {
		struct branch branch = take_branch(builder, begin, end, depth);

		if (branch.node.cost.inclusive.weight >= builder->least_weight)
			vector_push(&builder->pending, branch);
		else
			builder->tree.branches_left_out++;
		begin = branch.end;
	}
	if (builder->pending.count == first_new)
		return;
	qsort_r(builder->pending.items + first_new, builder->pending.count - first_new,
		sizeof(struct branch), compare_branches, builder->rows);
	builder->pending.items[first_new].node.is_last = true;
	builder->pending.items[first_new].node.is_sole = builder->pending.count == first_new + 1;
}

struct call_tree call_tree_build(struct cost_rows *rows, const struct profile *profile,
				 struct call_tree_options options)
{
	CLEANUP(builder_deinit) struct builder builder = { .rows = rows };
	AUTO_ROW_WALK walk = row_walk_make(rows, profile);
	uint32_t truncated = cost_rows_add_marker(rows, "[truncated]");
	double total = 0;

	vector_for_each(sample, &profile->samples) {
		row_walk_sample(&walk, sample);
		if (sample->truncated)
			vector_push(&walk.path, truncated);
		add_path(&builder, &walk, options.callers_of, amount_of_sample(profile, sample));
	}
	vector_for_each(path, &builder.paths)
		total += path->amount.weight;
	builder.least_weight = options.least_share * total * (1 - SHARE_ROUNDING);
	split(&builder, 0, builder.paths.count, 0);
	while (builder.pending.count) {
		struct branch branch = builder.pending.items[--builder.pending.count];

		vector_push(&builder.tree.nodes, branch.node);
		split(&builder, branch.begin, branch.end, branch.node.depth + 1);
	}
	return builder.tree;
}

void call_tree_deinit(struct call_tree *tree)
{
	vector_deinit(&tree->nodes);
}

struct error *call_tree_find_function(const struct cost_rows *rows, const struct costs *costs,
				      const char *wanted, const char **name)
{
	size_t place = row_keys_find(&rows->keys, ROW_SYMBOL), count;
	AUTO_FREE uint32_t *order = costs_rank(costs, rows, &count);
	const char *first = NULL, *second = NULL;

	for (size_t i = 0; i < count; i++) {
		*name = cost_row_cell(rows, order[i], place);
		if (!strcmp(*name, wanted))
			return NULL;
		if (second || !strstr(*name, wanted))
			continue;
		first = first ?: *name;
		second = strcmp(first, *name) != 0 ? *name : NULL;
	}
	if (!first)
		return error_advise(error_create("no sampled function is named '%s'", wanted),
				    "--percent-limit 0, without --callers, lists them all.");
	if (second)
		return error_advise(
			error_create("several functions have '%s' in their names", wanted),
			"Give a whole name, such as '%.200s' or '%.200s'.", first, second);
	*name = first;
	return NULL;
}
