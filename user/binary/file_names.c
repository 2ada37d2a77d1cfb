#include "binary/file_names.h"

#include "binary/elf_symbols.h"
#include "binary/plt.h"

struct code_names *file_names_resolve(const struct file_query *query, enum naming_depth depth,
				      struct debug_finder *finder)
{
	struct code_names *names = code_names_create(&query->addresses);
	AUTO(elf_file) file = NULL;
	AUTO(error) error = elf_file_open(query->fd, ELF_ACCESS_MAP, &file);

	(void)finder;
	if (error)
		return names;

	AUTO(cfi) cfi = cfi_read(file);
	AUTO(symbol_search) search = symbol_search_create(&query->addresses);

	if (!strcmp(query->path, "[vdso]"))
		elf_symbols_offer_vdso(file, cfi, search);
	else
		elf_symbols_offer(file, search);
	plt_name_stubs(file, NULL, names);
	for (size_t i = 0; i < names->places.count; i++) {
		struct code_place *place = &names->places.items[i];
		const struct symbol *symbol = symbol_search_result(search, i);
		const struct cfi_function *function = cfi_function_at(cfi, place->address);

		if (place->frame_count)
			continue;
		if (symbol && (symbol->size || !function || function->start <= symbol->start))
			code_names_add_frame(names, place,
					     depth == NAMING_OWN_SYMBOLS ?
						     code_names_plain_frame(names, symbol->name) :
						     code_names_symbol_frame(names, symbol->name));
		else if (function)
			place->function_start = function->start;
	}
	return names;
}
