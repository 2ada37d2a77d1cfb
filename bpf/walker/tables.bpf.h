/* The maps that hold unwind tables, and the shared search bound to them. */
#pragma once

#include "common/common.bpf.h"
#include "shared/mapping_snapshot.h"

ARRAY_MAP(tables, union unwind_unit, BPF_F_MMAPABLE);

/* By segment. The loader makes them when `tables` is full. */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY_OF_MAPS);
	__uint(max_entries, TABLE_SEGMENTS);
	__type(key, __u32);
	__array(
		values, struct {
			__uint(type, BPF_MAP_TYPE_ARRAY);
			__uint(map_flags, BPF_F_MMAPABLE | BPF_F_INNER_MAP);
			__uint(max_entries, 1);
			__uint(key_size, sizeof(__u32));
			__uint(value_size, sizeof(union unwind_unit));
		});
} added_tables SEC(".maps");

typedef struct {
	void *segment;
	__u32 first;
} unwind_table_ref;

static __always_inline const union unwind_unit *unwind_table_unit(unwind_table_ref table,
								  __u32 unit)
{
	return array_at(table.segment, table.first + unit);
}

#include "shared/unwind_search.h"
