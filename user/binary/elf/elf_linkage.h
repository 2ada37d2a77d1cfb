/* What a program or a library asks the dynamic linker for. */
#pragma once

#include "binary/elf/elf_file.h"

/* The strings last as long as the file. A file with no section headers has none. */
struct elf_linkage {
	const char *interpreter; /* NULL without one */
	const char *search_path; /* DT_RUNPATH or DT_RPATH; NULL without one */
	VECTOR(const char *) libraries;
};

struct elf_linkage elf_linkage_read(const struct elf_file *file);
void elf_linkage_deinit(struct elf_linkage *linkage);
