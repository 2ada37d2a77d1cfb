/* Sums the samples of memory accesses by level, function, binary or variable. */
#pragma once

#include "profile/views/access_focus.h"

enum memory_key {
	MEMORY_BY_LEVEL,
	MEMORY_BY_SYMBOL,
	MEMORY_BY_BINARY,
	MEMORY_BY_VARIABLE,
	MEMORY_KEY_COUNT,
};

/* As --sort spells them; ends with NULL. */
extern const char *const memory_key_names[MEMORY_KEY_COUNT + 1];

struct memory_keys {
	enum memory_key items[MEMORY_KEY_COUNT];
	size_t count;
};

struct memory_row {
	const char *cells[MEMORY_KEY_COUNT]; /* in the order of the keys; "" when unknown */
	double samples, loads, stores;
	double latency, latency_samples; /* the first is a sum, in cycles */
};

struct memory_costs {
	const struct profile *profile;
	struct memory_keys keys;
	double samples; /* all of the target's, with an access or not */
	bool has_focus;
	VECTOR(struct memory_row) rows; /* most samples first */
	struct interner texts;		/* private */
};

/* Initializes `costs`. With no keys, it takes those that suit the profile. */
void memory_costs_sum(struct memory_costs *costs, const struct profile *profile,
		      struct memory_keys keys, const struct name_pattern *focus);
void memory_costs_deinit(struct memory_costs *costs);
