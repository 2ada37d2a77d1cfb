#include "analysis/report/cost_census.h"

#include <string.h>

#include "analysis/common/function_roles.h"
#include "analysis/report/system_calls.h"
#include "profile/model/waits.h"
#include "profile/views/costs.h"

enum tally {
	TALLY_SELF,
	TALLY_OUTER,
	TALLY_KERNEL,
	TALLY_LOCK,
	TALLY_ALLOCATOR,
	TALLY_BESIDE_ALLOCATOR,
	TALLY_WAIT,
	TALLY_RUNNABLE,
	TALLIES,
};

/* Each is the name, as a string of the profile, of a function at the location; 0 is none. */
struct roles {
	bool is_known;
	uint32_t inner, outer, allocator, lock;
	struct call_clue clue;
};

/* The sums of one name. A kernel function is apart from a user function of its name. */
struct sample_totals {
	double weights[TALLIES];
	uint32_t name;
	uint32_t location; /* of its heaviest sample */
	double heaviest;
};

struct census_taker {
	const struct profile *profile;
	struct roles *by_location;
	uint32_t *by_name; /* 2 * name + in_kernel: index + 1 */
	VECTOR(struct sample_totals) accounts;
	struct interner call_names;
	VECTOR(struct leader) calls; /* by call_names; shares are weights until the end */
	double sums[TALLIES];
	double total;
};

static void census_taker_deinit(struct census_taker *taker)
{
	free(taker->by_location);
	free(taker->by_name);
	vector_deinit(&taker->accounts);
	interner_deinit(&taker->call_names);
	vector_deinit(&taker->calls);
}

static void find_roles(const struct profile *profile, uint32_t id, struct roles *roles)
{
	struct profile_lines lines = profile_lines_of(profile, id);
	bool in_kernel = profile_is_in_kernel(profile, id);

	for (size_t i = 0; i < lines.count; i++) {
		uint32_t name = profile_function(profile, lines.items[i].function)->name;
		const char *text = profile_string(profile, name);
		struct call_clue clue = call_clue_of(text, in_kernel);

		roles->inner = i ? roles->inner : name;
		roles->outer = name;
		if (!in_kernel && name_is_allocator(text))
			roles->allocator = name;
		if (name_is_lock(text))
			roles->lock = name;
		roles->clue.certain = clue.certain ?: roles->clue.certain;
		roles->clue.likely = roles->clue.likely ?: clue.likely;
		roles->clue.is_passage |= clue.is_passage;
	}
	roles->is_known = true;
}

static const struct roles *roles_of(struct census_taker *taker, uint32_t location)
{
	if (!taker->by_location[location].is_known)
		find_roles(taker->profile, location, &taker->by_location[location]);
	return &taker->by_location[location];
}

static void charge(struct census_taker *taker, enum tally tally, uint32_t name, uint32_t location,
		   double weight)
{
	uint32_t *index =
		&taker->by_name[2 * (size_t)name + profile_is_in_kernel(taker->profile, location)];

	if (!*index) {
		vector_push(&taker->accounts, (struct sample_totals){ .name = name });
		*index = taker->accounts.count;
	}

	struct sample_totals *totals = &taker->accounts.items[*index - 1];

	totals->weights[tally] += weight;
	taker->sums[tally] += weight;
	if (weight > totals->heaviest) {
		totals->heaviest = weight;
		totals->location = location;
	}
}

struct system_call {
	const char *name;  /* NULL outside one, and where nothing tells which it is */
	uint32_t location; /* that told */
};

/* `first` is the innermost user frame. */
static struct system_call ask_wrapper(struct census_taker *taker, struct profile_stack stack,
				      size_t first)
{
	for (size_t i = first; i < stack.depth; i++) {
		struct call_clue clue = roles_of(taker, stack.locations[i])->clue;

		if (clue.likely || !clue.is_passage)
			return (struct system_call){ clue.likely, stack.locations[i] };
	}
	return (struct system_call){};
}

static struct system_call find_system_call(struct census_taker *taker, struct profile_stack stack)
{
	struct system_call worker = {};
	size_t kernel_depth = 0;
	bool has_entered = false, follows_passage = false;

	while (kernel_depth < stack.depth &&
	       profile_is_in_kernel(taker->profile, stack.locations[kernel_depth]))
		kernel_depth++;
	for (size_t i = kernel_depth; i--;) {
		struct call_clue clue = roles_of(taker, stack.locations[i])->clue;

		if (clue.certain)
			return (struct system_call){ clue.certain, stack.locations[i] };
		if (follows_passage)
			worker = (struct system_call){ clue.likely, stack.locations[i] };
		follows_passage = clue.is_passage;
		has_entered |= clue.is_passage;
	}
	return worker.name || !has_entered ? worker : ask_wrapper(taker, stack, kernel_depth);
}

static void charge_system_call(struct census_taker *taker, const char *name, double weight)
{
	uint32_t id = interner_add(&taker->call_names, name, strlen(name));

	if (id == taker->calls.count)
		vector_push(&taker->calls, (struct leader){ .name = name });
	taker->calls.items[id].share += weight;
}

static int compare_leaders(const void *a, const void *b)
{
	const struct leader *left = a, *right = b;

	return COMPARE(right->share, left->share) ?: strcmp(left->name, right->name);
}

static void count_stack(struct census_taker *taker, struct profile_stack stack, double weight)
{
	uint32_t leaf = stack.locations[0], allocator = leaf;
	const struct roles *own = roles_of(taker, leaf);
	struct system_call call = find_system_call(taker, stack);

	for (size_t i = 1; i < stack.depth; i++) {
		if (roles_of(taker, stack.locations[i])->allocator)
			allocator = stack.locations[i];
	}
	charge(taker, TALLY_SELF, own->inner, leaf, weight);
	charge(taker, TALLY_OUTER, own->outer, leaf, weight);
	if (profile_is_in_kernel(taker->profile, leaf))
		charge(taker, TALLY_KERNEL, own->inner, leaf, weight);
	if (call.name)
		charge_system_call(taker, call.name, weight);
	if (call.name && !strcmp(call.name, "futex"))
		charge(taker, TALLY_LOCK, roles_of(taker, call.location)->outer, call.location,
		       weight);
	else if (own->lock)
		charge(taker, TALLY_LOCK, own->lock, leaf, weight);
	if (roles_of(taker, allocator)->allocator)
		charge(taker, TALLY_ALLOCATOR, roles_of(taker, allocator)->allocator, allocator,
		       weight);
	else
		charge(taker, TALLY_BESIDE_ALLOCATOR, own->inner, leaf, weight);
}

static void count_wait(struct census_taker *taker, struct profile_stack stack, double weight)
{
	uint32_t place = stack.locations[stack_self_index(taker->profile, stack)];
	uint32_t name = roles_of(taker, place)->inner;

	charge(taker, TALLY_WAIT, name, place, weight);
	if (wait_state_of_stack(taker->profile, stack) == WAIT_RUNNABLE)
		charge(taker, TALLY_RUNNABLE, name, place, weight);
}

/* Empties the leader's account, so that the next call gives the runner-up. */
static struct leader take_leader(struct census_taker *taker, enum tally tally)
{
	const struct profile *profile = taker->profile;
	struct sample_totals *best = taker->accounts.items;

	vector_for_each(totals, &taker->accounts) {
		if (totals->weights[tally] > best->weights[tally])
			best = totals;
	}
	if (!best || best->weights[tally] <= 0)
		return (struct leader){};

	uint32_t outer = roles_of(taker, best->location)->outer;
	struct leader leader = {
		.name = profile_string(profile, best->name),
		.share = best->weights[tally] / taker->total,
		.in_kernel = profile_is_in_kernel(profile, best->location),
		.has_address = profile->locations.items[best->location].address &&
			       profile_shown_kind(profile_mapping_of(profile, best->location)) ==
				       CODE_FILE,
		.host = outer == best->name ? NULL : profile_string(profile, outer),
	};

	best->weights[tally] = 0;
	return leader;
}

struct cost_census cost_census_take(const struct profile *profile)
{
	CLEANUP(census_taker_deinit)
	struct census_taker taker = {
		.profile = profile,
		.by_location = xcalloc(profile->locations.count + 1, sizeof(struct roles)),
		.by_name = xcalloc(2 * interner_count(&profile->strings), sizeof(uint32_t)),
	};

	vector_for_each(sample, &profile->samples) {
		struct profile_stack stack = profile_stack(profile, sample->stack);
		double weight = amount_of_sample(profile, sample).weight;

		taker.total += weight;
		if (stack.depth && weight > 0)
			(wait_state_of_stack(profile, stack) ? count_wait :
							       count_stack)(&taker, stack, weight);
	}
	if (taker.total <= 0)
		return (struct cost_census){};

	struct cost_census census = {
		.top = take_leader(&taker, TALLY_SELF),
		.top_outer = take_leader(&taker, TALLY_OUTER),
		.top_kernel = take_leader(&taker, TALLY_KERNEL),
		.top_lock = take_leader(&taker, TALLY_LOCK),
		.top_allocator = take_leader(&taker, TALLY_ALLOCATOR),
		.top_beside_allocator = take_leader(&taker, TALLY_BESIDE_ALLOCATOR),
		.top_wait = take_leader(&taker, TALLY_WAIT),
		.waiting = taker.sums[TALLY_WAIT] / taker.total,
		.runnable = taker.sums[TALLY_RUNNABLE] / taker.total,
		.kernel = taker.sums[TALLY_KERNEL] / taker.total,
		.allocator = taker.sums[TALLY_ALLOCATOR] / taker.total,
		.locks = taker.sums[TALLY_LOCK] / taker.total,
	};

	vector_sort(&taker.calls, compare_leaders);
	for (size_t i = 0; i < MIN(taker.calls.count, CENSUS_SYSTEM_CALLS); i++) {
		census.system_calls[i] = taker.calls.items[i];
		census.system_calls[i].share /= taker.total;
	}
	return census;
}
