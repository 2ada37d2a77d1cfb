/* Sorts the data source of a memory sample into the classes that `perf c2c` has. */
#pragma once

#include <linux/perf_event.h>

enum memory_level {
	LEVEL_UNKNOWN,
	LEVEL_L1,
	LEVEL_FILL_BUFFER,
	LEVEL_L2,
	LEVEL_L3,
	LEVEL_REMOTE_CACHE,
	LEVEL_LOCAL_RAM,
	LEVEL_REMOTE_RAM,
	LEVEL_L1_MISS, /* all that is known of a store */
	/* From here on, the line came out of another core's cache. */
	LEVEL_LOCAL_HITM,
	LEVEL_REMOTE_HITM,
	LEVEL_LOCAL_PEER,
	LEVEL_REMOTE_PEER,
	LEVEL_COUNT,
};

enum {
	SOURCE_LOADS = 1,
	SOURCE_STORES = 2,
	SOURCE_LOCKS = 4,
};

struct data_source {
	__u8 level;
	__u8 flags; /* 0 for what is no memory operation */
};

#define LEVELS_REMOTE_CACHE (PERF_MEM_LVL_REM_CCE1 | PERF_MEM_LVL_REM_CCE2)
#define LEVELS_REMOTE_RAM (PERF_MEM_LVL_REM_RAM1 | PERF_MEM_LVL_REM_RAM2)

/* Newer PMUs give the level as a number alone. */
static inline __u64 data_source_levels(union perf_mem_data_src source)
{
	if (source.mem_lvl & ~(PERF_MEM_LVL_NA | PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS))
		return source.mem_lvl & PERF_MEM_LVL_HIT ? source.mem_lvl : 0;
	switch (source.mem_lvl_num) {
	case PERF_MEM_LVLNUM_L1:
		return PERF_MEM_LVL_L1;
	case PERF_MEM_LVLNUM_LFB:
		return PERF_MEM_LVL_LFB;
	case PERF_MEM_LVLNUM_L2:
		return PERF_MEM_LVL_L2;
	case PERF_MEM_LVLNUM_L3:
	case PERF_MEM_LVLNUM_L4:
	case PERF_MEM_LVLNUM_ANY_CACHE:
		return PERF_MEM_LVL_L3;
	case PERF_MEM_LVLNUM_RAM:
		return PERF_MEM_LVL_LOC_RAM;
	default:
		return 0;
	}
}

static inline enum memory_level data_source_load_level(union perf_mem_data_src source)
{
	__u64 levels = data_source_levels(source);
	int is_remote = (source.mem_remote && !source.mem_hops) ||
			((source.mem_lvl | levels) & LEVELS_REMOTE_CACHE);

	if (source.mem_snoop & PERF_MEM_SNOOP_HITM)
		return is_remote ? LEVEL_REMOTE_HITM : LEVEL_LOCAL_HITM;
	if (source.mem_snoopx & PERF_MEM_SNOOPX_PEER)
		return is_remote ? LEVEL_REMOTE_PEER : LEVEL_LOCAL_PEER;
	if (levels & LEVELS_REMOTE_RAM)
		return LEVEL_REMOTE_RAM;
	if (levels & PERF_MEM_LVL_LOC_RAM)
		return is_remote ? LEVEL_REMOTE_RAM : LEVEL_LOCAL_RAM;
	if (is_remote)
		return LEVEL_REMOTE_CACHE;
	if (levels & PERF_MEM_LVL_LFB)
		return LEVEL_FILL_BUFFER;
	if (levels & PERF_MEM_LVL_L1)
		return LEVEL_L1;
	if (levels & PERF_MEM_LVL_L2)
		return LEVEL_L2;
	return levels & PERF_MEM_LVL_L3 ? LEVEL_L3 : LEVEL_UNKNOWN;
}

static inline enum memory_level data_source_store_level(union perf_mem_data_src source)
{
	if (data_source_levels(source) & PERF_MEM_LVL_L1)
		return LEVEL_L1;
	return source.mem_lvl & (PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS) ? LEVEL_L1_MISS :
									 LEVEL_UNKNOWN;
}

static inline struct data_source data_source_classify(__u64 value)
{
	union perf_mem_data_src source = { .val = value };
	__u8 locks = source.mem_lock & PERF_MEM_LOCK_LOCKED ? SOURCE_LOCKS : 0;

	if (source.mem_op & PERF_MEM_OP_LOAD)
		return (struct data_source){ data_source_load_level(source), SOURCE_LOADS | locks };
	if (source.mem_op & PERF_MEM_OP_STORE)
		return (struct data_source){ data_source_store_level(source),
					     SOURCE_STORES | locks };
	return (struct data_source){ LEVEL_UNKNOWN, 0 };
}
