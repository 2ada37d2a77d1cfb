#include "capture/events/event_generic.h"

#include "base/text.h"

struct plain_event {
	uint32_t type;
	uint32_t config;
	struct event_entry entry;
};

#define SOFTWARE(id, name, alias, text)                 \
	{                                               \
		PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id, \
		{                                       \
			name, alias, "software", text   \
		}                                       \
	}
#define HARDWARE(id, name, alias, text)                 \
	{                                               \
		PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id, \
		{                                       \
			name, alias, "hardware", text   \
		}                                       \
	}

static const struct plain_event plain_events[] = {
	SOFTWARE(CPU_CLOCK, "cpu-clock", NULL, "Time, by each CPU's timer"),
	SOFTWARE(TASK_CLOCK, "task-clock", NULL, "Time that tasks spent on a CPU"),
	SOFTWARE(PAGE_FAULTS, "page-faults", "faults", "Page faults of both kinds"),
	SOFTWARE(PAGE_FAULTS_MIN, "minor-faults", NULL, "Page faults served from memory"),
	SOFTWARE(PAGE_FAULTS_MAJ, "major-faults", NULL, "Page faults that waited for storage"),
	SOFTWARE(CONTEXT_SWITCHES, "context-switches", "cs", "Times that a task left its CPU"),
	SOFTWARE(CPU_MIGRATIONS, "cpu-migrations", "migrations", "Moves to another CPU"),
	SOFTWARE(CGROUP_SWITCHES, "cgroup-switches", NULL, "Switches to a task of another cgroup"),
	SOFTWARE(ALIGNMENT_FAULTS, "alignment-faults", NULL, "Unaligned accesses that trapped"),
	SOFTWARE(EMULATION_FAULTS, "emulation-faults", NULL, "Instructions that were emulated"),
	SOFTWARE(DUMMY, "dummy", NULL, "Counts nothing"),
	HARDWARE(CPU_CYCLES, "cycles", "cpu-cycles", "Core clock cycles"),
	HARDWARE(INSTRUCTIONS, "instructions", NULL, "Instructions retired"),
	HARDWARE(BRANCH_INSTRUCTIONS, "branches", "branch-instructions", "Branches retired"),
	HARDWARE(BRANCH_MISSES, "branch-misses", NULL, "Branches that were mispredicted"),
	HARDWARE(CACHE_REFERENCES, "cache-references", NULL, "Accesses to an outer cache"),
	HARDWARE(CACHE_MISSES, "cache-misses", NULL, "Accesses that missed that cache"),
	HARDWARE(REF_CPU_CYCLES, "ref-cycles", NULL, "Cycles at the nominal frequency"),
	HARDWARE(BUS_CYCLES, "bus-cycles", NULL, "Bus clock cycles"),
	HARDWARE(STALLED_CYCLES_FRONTEND, "stalled-cycles-frontend", "idle-cycles-frontend",
		 "Cycles with nothing to issue"),
	HARDWARE(STALLED_CYCLES_BACKEND, "stalled-cycles-backend", "idle-cycles-backend",
		 "Cycles in which nothing could execute"),
};

/* A cache event is a cache, then an operation and a result in either order, or left out. */
#define MAX_SPELLINGS 5
typedef const char *const spellings[MAX_SPELLINGS];

/* Each table is in the order of the kernel's enum. */
static spellings caches[] = {
	{ "L1-dcache", "l1-d", "l1d", "L1-data" },
	{ "L1-icache", "l1-i", "l1i", "L1-instruction" },
	{ "LLC", "L2" },
	{ "dTLB", "d-tlb", "Data-TLB" },
	{ "iTLB", "i-tlb", "Instruction-TLB" },
	{ "branch", "bpu", "btb", "bpc" },
	{ "node" },
};
static spellings operations[] = {
	{ "load", "loads", "read" },
	{ "store", "stores", "write" },
	{ "prefetch", "prefetches", "speculative-read", "speculative-load" },
};
static spellings results[] = { { "refs", "Reference", "ops", "access" }, { "misses", "miss" } };

static bool cache_has_operation(unsigned int cache, unsigned int operation)
{
	if (cache == PERF_COUNT_HW_CACHE_ITLB || cache == PERF_COUNT_HW_CACHE_BPU)
		return operation == PERF_COUNT_HW_CACHE_OP_READ;
	return cache != PERF_COUNT_HW_CACHE_L1I || operation != PERF_COUNT_HW_CACHE_OP_WRITE;
}

/* Moves `text` past one word of the table and its dash. Returns the row, or -1. */
static int take_word(const char **text, spellings *table, size_t rows)
{
	for (size_t i = 0; i < rows * MAX_SPELLINGS; i++) {
		const char *word = table[i / MAX_SPELLINGS][i % MAX_SPELLINGS];

		if (!word || !text_starts_with(*text, word))
			continue;

		const char *end = *text + strlen(word);

		if (!*end || (*end == '-' && end[1])) {
			*text = end + !!*end;
			return (int)(i / MAX_SPELLINGS);
		}
	}
	return -1;
}

static bool find_cache_event(const char *name, struct perf_event_attr *attr)
{
	int cache = take_word(&name, caches, ARRAY_SIZE(caches));
	int result = take_word(&name, results, ARRAY_SIZE(results));
	int operation = take_word(&name, operations, ARRAY_SIZE(operations));

	if (result < 0)
		result = take_word(&name, results, ARRAY_SIZE(results));
	if (cache < 0 || *name || !cache_has_operation(cache, MAX(operation, 0)))
		return false;
	attr->type = PERF_TYPE_HW_CACHE;
	attr->config = cache | MAX(operation, 0) << 8 | MAX(result, 0) << 16;
	return true;
}

bool event_generic_find(const char *name, struct perf_event_attr *attr)
{
	for (size_t i = 0; i < ARRAY_SIZE(plain_events); i++) {
		const struct event_entry *entry = &plain_events[i].entry;

		if (!strcmp(name, entry->name) || (entry->alias && !strcmp(name, entry->alias))) {
			attr->type = plain_events[i].type;
			attr->config = plain_events[i].config;
			return true;
		}
	}
	return find_cache_event(name, attr);
}

static char *name_cache_event(unsigned int cache, unsigned int operation, unsigned int result)
{
	if (cache >= ARRAY_SIZE(caches) || operation >= ARRAY_SIZE(operations) ||
	    result >= ARRAY_SIZE(results) || !cache_has_operation(cache, operation))
		return NULL;
	if (result == PERF_COUNT_HW_CACHE_RESULT_MISS)
		return xasprintf("%s-%s-misses", caches[cache][0], operations[operation][0]);
	return xasprintf("%s-%s", caches[cache][0], operations[operation][1]);
}

char *event_generic_name(const struct perf_event_attr *attr)
{
	uint32_t config = attr->config & PERF_HW_EVENT_MASK;

	if (attr->type == PERF_TYPE_HW_CACHE)
		return name_cache_event(config & 0xff, config >> 8 & 0xff, config >> 16);
	for (size_t i = 0; i < ARRAY_SIZE(plain_events); i++) {
		if (plain_events[i].type == attr->type && plain_events[i].config == config)
			return xstrdup(plain_events[i].entry.name);
	}
	return NULL;
}

void event_generic_visit(event_visitor *visit, void *context)
{
	for (size_t i = 0; i < ARRAY_SIZE(plain_events); i++)
		visit(context, &plain_events[i].entry);
	for (size_t cache = 0; cache < ARRAY_SIZE(caches); cache++) {
		for (size_t i = 0; i < ARRAY_SIZE(operations) * 2; i++) {
			AUTO_FREE char *name = name_cache_event(cache, i / 2, i % 2);

			if (name)
				visit(context,
				      &(struct event_entry){ .name = name, .kind = "cache" });
		}
	}
}
