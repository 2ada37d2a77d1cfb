/*
 * Code that a process has copied from a file onto other memory at the same address, usually to get
 * huge pages. To the kernel it looks like JIT code.
 *
 * So we guess which file belongs there: the one that was mapped before or, if we came later, the
 * one whose other segments lie on either side. A guess is believed only once the process's bytes
 * have been compared with the file's: all of them up to 1 MB, and a spread of pages beyond that.
 */
#pragma once

#include "capture/processes/address_space.h"

struct file_block {
	uint64_t offset;
	uint64_t size;
};

struct moved_guess {
	uint64_t start;
	uint64_t end;
	uint64_t location; /* that `start` would have */
	uint64_t until_ns; /* the copying may go on until then, so a mismatch is not final */
	uint64_t next_try_ns;
	struct file_block differed; /* at the last try; empty before the first */
};

/* Of one process. Past a small number, more are ignored. */
typedef VECTOR(struct moved_guess) moved_guesses;

/* Whether it is anonymous memory, or a nameless file such as those of hugetlbfs. */
bool moved_code_may_be_in(const struct mapped_region *region);

/* For a mapping, with its file, that `region` replaces in part or whole at that time. */
void moved_code_guess_replaced(moved_guesses *guesses, const struct code_mapping *mapping,
			       const struct mapped_region *region, uint64_t time_ns);

/* From the task's mappings as they are now. `root` is as for code_files_open(). */
void moved_code_guess_by_neighbours(moved_guesses *guesses, struct code_files *files, uint32_t tid,
				    struct root *root);

/* Drops the guesses that overlap a range. */
void moved_code_forget(moved_guesses *guesses, uint64_t start, uint64_t end);

/*
 * Compares the task's memory with the file. It may be called at each sample: the block that last
 * differed is read first, and after a long comparison that fails, tries fail unread for a while.
 */
bool moved_code_matches(struct moved_guess *guess, const struct code_file *file, uint32_t tid,
			uint64_t time_ns);
