#include "analysis/cost_census.h"

#include <string.h>

#include "analysis/function_roles.h"
#include "profile/costs.h"

enum tally {
	TALLY_SELF,
	TALLY_OUTER,
	TALLY_KERNEL,
	TALLY_LOCK,
	TALLY_ALLOCATOR,
	TALLY_BESIDE_ALLOCATOR,
	TALLY_SYSTEM_CALL,
	TALLIES,
};

/* Each is the name, as a string of the profile, of a function at the location; 0 is none. */
struct roles {
	bool is_known;
	uint32_t inner, outer, allocator, lock, system_call;
};

/* The sums of one name. A kernel function is apart from a user function of its name. */
struct account {
	double weights[TALLIES];
	uint32_t name;
	uint32_t location; /* of its heaviest sample */
	double heaviest;
};

struct census_taker {
	const struct profile *profile;
	struct roles *by_location;
	uint32_t *by_name; /* 2 * name + in_kernel: index + 1 */
	VECTOR(struct account) accounts;
	double sums[TALLIES];
	double total;
};

static void census_taker_deinit(struct census_taker *taker)
{
	free(taker->by_location);
	free(taker->by_name);
	vector_deinit(&taker->accounts);
}

static bool is_in_kernel(const struct profile *profile, uint32_t location)
{
	return profile_mapping_of(profile, location)->kind == CODE_KERNEL;
}

static void find_roles(const struct profile *profile, uint32_t id, struct roles *roles)
{
	const struct profile_location *location = &profile->locations.items[id];
	bool in_kernel = is_in_kernel(profile, id);

	for (uint32_t i = 0; i < location->line_count; i++) {
		uint32_t function = profile->lines.items[location->first_line + i].function;
		uint32_t name = profile_function(profile, function)->name;
		const char *text = profile_string(profile, name);

		roles->inner = i ? roles->inner : name;
		roles->outer = name;
		if (!in_kernel && name_is_allocator(text))
			roles->allocator = name;
		if (name_is_lock(text))
			roles->lock = name;
		if (in_kernel && name_of_system_call(text))
			roles->system_call = name;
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
		&taker->by_name[2 * (size_t)name + is_in_kernel(taker->profile, location)];

	if (!*index) {
		vector_push(&taker->accounts, (struct account){ .name = name });
		*index = taker->accounts.count;
	}

	struct account *account = &taker->accounts.items[*index - 1];

	account->weights[tally] += weight;
	taker->sums[tally] += weight;
	if (weight > account->heaviest) {
		account->heaviest = weight;
		account->location = location;
	}
}

static bool is_futex(const struct census_taker *taker, uint32_t system_call)
{
	return !strcmp(name_of_system_call(profile_string(taker->profile, system_call)), "futex");
}

static void count_stack(struct census_taker *taker, struct profile_stack stack, double weight)
{
	uint32_t leaf = stack.locations[0], allocator = leaf, entry = leaf;
	const struct roles *own = roles_of(taker, leaf);

	for (size_t i = 1; i < stack.depth; i++) {
		const struct roles *roles = roles_of(taker, stack.locations[i]);

		allocator = roles->allocator ? stack.locations[i] : allocator;
		entry = roles->system_call ? stack.locations[i] : entry;
	}

	uint32_t system_call = roles_of(taker, entry)->system_call;

	charge(taker, TALLY_SELF, own->inner, leaf, weight);
	charge(taker, TALLY_OUTER, own->outer, leaf, weight);
	if (is_in_kernel(taker->profile, leaf))
		charge(taker, TALLY_KERNEL, own->inner, leaf, weight);
	if (system_call)
		charge(taker, TALLY_SYSTEM_CALL, system_call, entry, weight);
	if (system_call && is_futex(taker, system_call))
		charge(taker, TALLY_LOCK, system_call, entry, weight);
	else if (own->lock)
		charge(taker, TALLY_LOCK, own->lock, leaf, weight);
	if (roles_of(taker, allocator)->allocator)
		charge(taker, TALLY_ALLOCATOR, roles_of(taker, allocator)->allocator, allocator,
		       weight);
	else
		charge(taker, TALLY_BESIDE_ALLOCATOR, own->inner, leaf, weight);
}

/* Empties the leader's account, so that the next call gives the runner-up. */
static struct leader take_leader(struct census_taker *taker, enum tally tally)
{
	const struct profile *profile = taker->profile;
	struct account *best = taker->accounts.items;

	vector_for_each(account, &taker->accounts) {
		if (account->weights[tally] > best->weights[tally])
			best = account;
	}
	if (!best || best->weights[tally] <= 0)
		return (struct leader){};

	uint32_t outer = roles_of(taker, best->location)->outer;
	struct leader leader = {
		.name = profile_string(profile, best->name),
		.share = best->weights[tally] / taker->total,
		.in_kernel = is_in_kernel(profile, best->location),
		.has_address = profile->locations.items[best->location].address &&
			       profile_mapping_of(profile, best->location)->kind == CODE_FILE,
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
			count_stack(&taker, stack, weight);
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
		.kernel = taker.sums[TALLY_KERNEL] / taker.total,
		.allocator = taker.sums[TALLY_ALLOCATOR] / taker.total,
		.locks = taker.sums[TALLY_LOCK] / taker.total,
	};

	for (size_t i = 0; i < CENSUS_SYSTEM_CALLS; i++)
		census.system_calls[i] = take_leader(&taker, TALLY_SYSTEM_CALL);
	return census;
}
