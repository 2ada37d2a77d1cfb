#include "binary/unwind/unwind_table.h"

#include "binary/unwind/cfi_repairs.h"
#include "binary/unwind/coroutines.h"
#include "binary/unwind/derived_rules.h"
#include "binary/unwind/go_unwind.h"
#include "binary/unwind/stub_rules.h"

typedef const struct unwind_table *unwind_table_ref;

static const union unwind_unit *unwind_table_unit(unwind_table_ref table, uint32_t unit)
{
	return &table->units[unit];
}

#include "shared/unwind_search.h"

struct error *unwind_table_build(const struct elf_file *file, struct unwind_table **result)
{
	if (file->header.e_machine != UNWIND_ELF_MACHINE ||
	    file->header.e_ident[EI_CLASS] != ELFCLASS64)
		return error_create("it is built for another kind of machine");

	AUTO(unwind_table) table = xcalloc(1, sizeof(*table));
	AUTO(cfi) cfi = cfi_read(file);
	AUTO(unwind_builder) builder = unwind_builder_create(file, table);

	stub_rules_describe(builder, file);
	cfi_repairs_describe(builder, file, cfi);
	derived_rules_describe(builder, file, cfi);
	go_unwind_describe(builder, file);
	coroutines_describe(builder, file, cfi);
	TRY(unwind_builder_write_rows(builder, cfi));
	cfi_destroy(TAKE(cfi));
	unwind_builder_lay_out(builder);
	*result = TAKE(table);
	return NULL;
}

void unwind_table_destroy(struct unwind_table *table)
{
	if (!table)
		return;
	free(table->units);
	interner_deinit(&table->general_rows);
	interner_deinit(&table->expressions);
	free(table);
}

struct unwind_rule unwind_table_find(const struct unwind_table *table, uint64_t file_offset)
{
	uint32_t unit = unwind_search(table, table->extent, file_offset).unit;

	return unit ? table->units[unit].rule : unwind_rule_without_table(false);
}
