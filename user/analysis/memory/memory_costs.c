#include "analysis/memory/memory_costs.h"

#include <ctype.h>

#include "base/text.h"
#include "profile/views/source_place.h"

const char *const memory_key_names[] = { "mem", "sym", "dso", "variable", NULL };

/* All elements of an array are one row: `table[3].count` becomes `table[].count`. */
static char *without_indices(const char *name)
{
	char *text = xstrdup(name), *end = text;

	for (const char *next = name; *next; next++) {
		if (!isdigit((unsigned char)*next) || end == text || end[-1] != '[')
			*end++ = *next;
	}
	*end = '\0';
	*(strstr(text, "+0x") ?: end) = '\0';
	return text;
}

static char *describe_data(const struct profile *profile, const struct access *access)
{
	if (access->variable || access->field)
		return without_indices(profile_string(profile, access->variable ?: access->field));
	if (access->region)
		return xasprintf("[%s]", text_basename(profile_string(profile, access->region)));
	return xstrdup(access->address ? "" : "[scattered]");
}

static const char *cell_of(struct memory_costs *costs, enum memory_key key,
			   const struct access *access, const struct source_place *place)
{
	AUTO_FREE char *text =
		key == MEMORY_BY_VARIABLE ?
			describe_data(costs->profile, access) :
			xstrdup(key == MEMORY_BY_LEVEL	? memory_level_names[access->level] :
				key == MEMORY_BY_SYMBOL ? place->function :
							  text_basename(place->binary));

	return interner_key(&costs->texts, interner_add(&costs->texts, text, strlen(text)));
}

static void add_sample(struct memory_costs *costs, struct interner *row_keys,
		       const struct profile_sample *sample, const struct access *access)
{
	struct source_place place = source_place_of(costs->profile, sample->stack);
	struct memory_row fresh = {};

	for (size_t i = 0; i < costs->keys.count; i++)
		fresh.cells[i] = cell_of(costs, costs->keys.items[i], access, &place);

	uint32_t id = interner_add(row_keys, (const void *)fresh.cells, sizeof(fresh.cells));

	if (id == costs->rows.count)
		vector_push(&costs->rows, fresh);

	struct memory_row *row = &costs->rows.items[id];

	row->samples += sample->count;
	row->loads += access->kind == ACCESS_LOAD ? sample->count : 0;
	row->stores += access_kind_writes(access->kind) ? sample->count : 0;
	row->latency += access->latency * sample->count;
	row->latency_samples += access->latency ? sample->count : 0;
}

static int compare_rows(const void *first, const void *second)
{
	const struct memory_row *a = first, *b = second;
	int order = COMPARE(b->samples, a->samples);

	for (size_t i = 0; !order && i < MEMORY_KEY_COUNT && a->cells[i]; i++)
		order = strcmp(a->cells[i], b->cells[i]);
	return order;
}

static struct memory_keys default_keys(const struct profile *profile)
{
	if (!strcmp(access_method_of(profile), "hardware"))
		return (struct memory_keys){
			{ MEMORY_BY_LEVEL, MEMORY_BY_SYMBOL, MEMORY_BY_VARIABLE }, 3
		};
	return (struct memory_keys){ { MEMORY_BY_VARIABLE, MEMORY_BY_SYMBOL }, 2 };
}

void memory_costs_sum(struct memory_costs *costs, const struct profile *profile,
		      struct memory_keys keys, const struct name_pattern *focus)
{
	AUTO_INTERNER row_keys = {};
	struct access access;

	*costs = (struct memory_costs){
		.profile = profile,
		.keys = keys.count ? keys : default_keys(profile),
		.samples = profile_total_count(profile),
		.has_focus = focus && focus->is_set,
	};
	vector_for_each(sample, &profile->samples) {
		if (sample->count && access_read(profile, sample, &access) &&
		    access_focus_picks(focus, profile, &access, sample->stack))
			add_sample(costs, &row_keys, sample, &access);
	}
	vector_sort(&costs->rows, compare_rows);
}

void memory_costs_deinit(struct memory_costs *costs)
{
	vector_deinit(&costs->rows);
	interner_deinit(&costs->texts);
}
