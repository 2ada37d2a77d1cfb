/* Files that the walk can recognise in a process with no mapping snapshot. */
#pragma once

#include "shared/unwind_rule.h"

/* The address alone may be reused, and a file may be rewritten in place. */
struct file_key {
	__u64 inode_address; /* for the vDSO, that of the kernel's description of it */
	__u64 inode_number;
	__u64 size;
	__u64 modified_ns;
};

struct known_file {
	__u32 id;
	__u32 table; /* as in a snapshot, and never TABLE_NOT_LOADED */
	struct unwind_extent extent;
};

/* The loader maps the file, so that BPF makes its key just as it would in a sample. */
struct file_introduction {
	__u64 address;
	__u64 size;
	__u64 modified_ns;
	struct known_file file;
};
