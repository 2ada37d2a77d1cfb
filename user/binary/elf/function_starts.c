#include "binary/elf/function_starts.h"

/* Code that CFI does not describe is rare, so a longer symbol table is not worth its memory. */
#define MAX_SYMBOL_BYTES (16UL << 20)
#define MAX_NAME_BYTES 1024
#define COLD_SUFFIX ".cold"

static void add(struct function_starts *starts, const struct cfi *cfi, uint64_t address)
{
	if (address && !cfi_function_at(cfi, address))
		vector_push(&starts->addresses, address);
}

/* A compiler's name for the seldom-run part of a function, which is entered with its frame made. */
static bool is_cold_part(struct cursor names, const Elf64_Sym *symbol)
{
	struct cursor name = cursor_at(names, symbol->st_name);
	size_t length =
		name.left ? strnlen((const char *)name.next, MIN(name.left, MAX_NAME_BYTES)) : 0;

	return length && memmem(name.next, length, COLD_SUFFIX, strlen(COLD_SUFFIX));
}

static void add_symbols(struct function_starts *starts, const struct cfi *cfi,
			const struct elf_file *file, const char *name, const char *names_name)
{
	struct elf_section section = elf_file_section(file, name);
	struct elf_section names_section = elf_file_section(file, names_name);
	struct cursor names = {};
	const void *bytes;
	Elf64_Sym symbol;

	if (section.header.sh_size > MAX_SYMBOL_BYTES)
		return;
	for (struct cursor table = elf_file_section_bytes(file, section);
	     (bytes = cursor_take(&table, sizeof(symbol)));) {
		memcpy(&symbol, bytes, sizeof(symbol));
		if (ELF64_ST_TYPE(symbol.st_info) != STT_FUNC || symbol.st_shndx == SHN_UNDEF ||
		    cfi_function_at(cfi, symbol.st_value))
			continue;
		if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL && !names.next &&
		    names_section.header.sh_size <= MAX_SYMBOL_BYTES)
			names = elf_file_section_bytes(file, names_section);
		if (!is_cold_part(names, &symbol))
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

	add_symbols(&starts, cfi, file, ".symtab", ".strtab");
	add_symbols(&starts, cfi, file, ".dynsym", ".dynstr");
	add_pointers(&starts, cfi, file, ".init_array");
	add_pointers(&starts, cfi, file, ".fini_array");
	add_section(&starts, cfi, file, ".init");
	add_section(&starts, cfi, file, ".fini");
	add(&starts, cfi, file->header.e_entry);
	vector_sort(&starts.addresses, compare_leading_u64);
	return starts;
}
