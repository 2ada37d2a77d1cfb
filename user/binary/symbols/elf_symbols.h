/* The function symbols of an ELF file's .symtab and .dynsym. */
#pragma once

#include "binary/elf/cfi.h"
#include "binary/symbols/symbol_search.h"

/* Offers every function. Other symbols are offered nameless, to end the function before them. */
void elf_symbols_offer(const struct elf_file *file, struct symbol_search *search);

/* Shows the same symbols to `visit`. Their names last as long as the file. */
void elf_symbols_visit(const struct elf_file *file,
		       void (*visit)(void *context, const struct symbol *symbol), void *context);

/* Offers only indirect functions, each at the first byte of its resolver. */
void elf_symbols_offer_indirect(const struct elf_file *file, struct symbol_search *search);

/*
 * The vDSO has only its exported names, and such an entry is often one jump to a function that
 * has none. Offers both under the entry's name.
 */
void elf_symbols_offer_vdso(const struct elf_file *file, const struct cfi *cfi,
			    struct symbol_search *search);

/* The name of one entry of the table in section `table`, or NULL. */
const char *elf_symbols_name(const struct elf_file *file, size_t table, size_t index);
