#include "binary/elf/function_starts.h"

/* Code that CFI does not describe is rare, so a longer symbol table is not worth its memory. */
#define MAX_SYMBOL_BYTES (16UL << 20)

static void add(struct function_starts *starts, const struct cfi *cfi, uint64_t address)
{
	if (address && !cfi_function_at(cfi, address))
		vector_push(&starts->addresses, address);
}

static void add_symbols(struct function_starts *starts, const struct cfi *cfi,
			const struct elf_file *file, const char *name)
{
	struct elf_section section = elf_file_section(file, name);
	const void *bytes;
	Elf64_Sym symbol;

	if (section.header.sh_size > MAX_SYMBOL_BYTES)
		return;
	for (struct cursor table = elf_file_section_bytes(file, section);
	     (bytes = cursor_take(&table, sizeof(symbol)));) {
		memcpy(&symbol, bytes, sizeof(symbol));
		if (ELF64_ST_TYPE(symbol.st_info) == STT_FUNC && symbol.st_shndx != SHN_UNDEF)
			add(starts, cfi, symbol.st_value);
	}
}

static void add_pointers(struct function_starts *starts, const struct cfi *cfi,
			 const struct elf_file *file, const char *name)
{
	struct elf_section section = elf_file_section(file, name);

	if (section.header.sh_size > MAX_SYMBOL_BYTES)
		return;
	for (struct cursor array = elf_file_section_bytes(file, section); array.left;)
		add(starts, cfi, cursor_u64(&array));
}

static void add_section(struct function_starts *starts, const struct cfi *cfi,
			const struct elf_file *file, const char *name)
{
	struct elf_section section = elf_file_section(file, name);

	if (section.handle)
		add(starts, cfi, section.header.sh_addr);
}

struct function_starts function_starts_undescribed(const struct elf_file *file,
						   const struct cfi *cfi)
{
	struct function_starts starts = {};

	add_symbols(&starts, cfi, file, ".symtab");
	add_symbols(&starts, cfi, file, ".dynsym");
	add_pointers(&starts, cfi, file, ".init_array");
	add_pointers(&starts, cfi, file, ".fini_array");
	add_section(&starts, cfi, file, ".init");
	add_section(&starts, cfi, file, ".fini");
	add(&starts, cfi, file->header.e_entry);
	vector_sort(&starts.addresses, compare_leading_u64);
	return starts;
}
