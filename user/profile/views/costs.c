#include "profile/views/costs.h"

double costs_effective_samples(const struct profile *profile, struct amount total)
{
	double squares = 0;

	if (!profile->weight_unit || total.weight <= 0)
		return total.count;
	vector_for_each(sample, &profile->samples) {
		double share = sample->weight / total.weight;

		if (sample->count > 0)
			squares += share * share / sample->count;
	}
	/* Equal weights must give the count itself, whatever the rounding. */
	return squares * total.count > 1 + 1e-9 ? 1 / squares : total.count;
}

struct costs costs_compute(struct cost_rows *rows, const struct profile *profile)
{
	AUTO_ROW_WALK walk = { .rows = rows, .profile = profile };
	AUTO_FREE VECTOR(const struct profile_sample *) last_charged = {};
	struct costs costs = {};

	vector_reserve(&costs.by_row, profile->locations.count + 1);
	vector_reserve(&last_charged, profile->locations.count + 1);
	vector_for_each(sample, &profile->samples) {
		struct amount amount = amount_of_sample(profile, sample);

		row_walk_sample(&walk, sample);
		while (costs.by_row.count < cost_rows_count(rows)) {
			vector_push(&costs.by_row, (struct cost){});
			vector_push(&last_charged, NULL);
		}
		amount_add(&costs.total, amount);
		amount_add(&costs.by_row.items[walk.self_row].self, amount);
		vector_for_each(row, &walk.path) {
			if (last_charged.items[*row] != sample)
				amount_add(&costs.by_row.items[*row].inclusive, amount);
			last_charged.items[*row] = sample;
		}
	}
	costs.effective_samples = costs_effective_samples(profile, costs.total);
	return costs;
}

void costs_deinit(struct costs *costs)
{
	vector_deinit(&costs->by_row);
}

struct ranking {
	const struct costs *costs;
	const struct cost_rows *rows;
};

static int compare_costs(const void *a, const void *b, void *context)
{
	const struct ranking *ranking = context;
	uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
	const struct cost *costs = ranking->costs->by_row.items;

	return COMPARE(costs[right].self.weight, costs[left].self.weight)		    ?:
		       COMPARE(costs[right].inclusive.weight, costs[left].inclusive.weight) ?:
		       cost_rows_compare(ranking->rows, left, right);
}

uint32_t *costs_rank(const struct costs *costs, const struct cost_rows *rows, size_t *count)
{
	uint32_t *order = xcalloc(costs->by_row.count + 1, sizeof(*order));

	*count = 0;
	for (uint32_t row = 0; row < costs->by_row.count; row++) {
		if (costs->by_row.items[row].inclusive.weight > 0)
			order[(*count)++] = row;
	}
	qsort_r(order, *count, sizeof(*order), compare_costs, &(struct ranking){ costs, rows });
	return order;
}
