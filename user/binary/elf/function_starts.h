/* The addresses at which a file says that functions start, with or without names. */
#pragma once

#include "binary/elf/cfi.h"

struct function_starts {
	VECTOR(uint64_t) addresses; /* sorted */
};

/* Those that `cfi` does not describe, from the symbol tables and the lists of constructors. */
struct function_starts function_starts_undescribed(const struct elf_file *file,
						   const struct cfi *cfi);
