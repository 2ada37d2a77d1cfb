#include "binary/elf/elf_linkage.h"

#define MOST_LIBRARIES 256

static struct cursor bytes_of(const struct elf_file *file, const char *section)
{
	return elf_file_section_bytes(file, elf_file_section(file, section));
}

static const char *string_at(struct cursor bytes, uint64_t offset)
{
	struct cursor rest = cursor_at(bytes, offset);

	return cursor_string(&rest);
}

struct elf_linkage elf_linkage_read(const struct elf_file *file)
{
	struct elf_linkage linkage = { .interpreter = string_at(bytes_of(file, ".interp"), 0) };
	struct cursor entries = bytes_of(file, ".dynamic"), strings = bytes_of(file, ".dynstr");

	for (uint64_t tag; (tag = cursor_u64(&entries)) != DT_NULL;) {
		uint64_t value = cursor_u64(&entries);

		if (tag == DT_RUNPATH || tag == DT_RPATH)
			linkage.search_path = string_at(strings, value);
		else if (tag == DT_NEEDED && linkage.libraries.count < MOST_LIBRARIES)
			vector_push(&linkage.libraries, string_at(strings, value) ?: "");
	}
	return linkage;
}

void elf_linkage_deinit(struct elf_linkage *linkage)
{
	vector_deinit(&linkage->libraries);
}
