#include "binary/symbols/function_bounds.h"

#include "binary/elf/go_table.h"
#include "binary/flow/frame_flow.h"
#include "binary/symbols/elf_symbols.h"

static void add_symbols(const struct elf_file *file, const struct address_list *addresses,
			struct code_range *ranges)
{
	AUTO(symbol_search) search = symbol_search_create(addresses);

	elf_symbols_offer(file, search);
	for (size_t i = 0; i < addresses->count; i++) {
		const struct symbol *symbol = symbol_search_result(search, i);

		if (symbol && symbol->start + symbol->size > addresses->items[i])
			ranges[i] =
				(struct code_range){ symbol->start, symbol->start + symbol->size };
	}
}

static void add_unwind_information(const struct elf_file *file,
				   const struct address_list *addresses, struct code_range *ranges)
{
	AUTO(cfi) cfi = NULL;

	for (size_t i = 0; i < addresses->count; i++) {
		if (ranges[i].end)
			continue;
		cfi = cfi ?: cfi_read(file);

		const struct cfi_function *function = cfi_function_at(cfi, addresses->items[i]);

		if (function)
			ranges[i] = (struct code_range){ function->start, function->end };
	}
}

static void add_go_functions(const struct elf_file *file, const struct address_list *addresses,
			     struct code_range *ranges)
{
	struct go_function function;
	struct go_table table;
	bool has_table = false;

	for (size_t i = 0; i < addresses->count; i++) {
		if (ranges[i].end)
			continue;
		if (!has_table && !go_table_read(file, &table))
			return;
		has_table = true;
		if (go_table_function_at(&table, addresses->items[i], &function))
			ranges[i] = (struct code_range){ function.start, function.end };
	}
}

static void add_flow(const struct elf_file *file, const struct address_list *addresses,
		     struct code_range *ranges)
{
	AUTO(frame_flow) flow = NULL;

	for (size_t i = 0; i < addresses->count; i++) {
		if (ranges[i].end)
			continue;
		if (!flow) {
			AUTO(cfi) cfi = cfi_read(file);

			flow = frame_flow_create(file, cfi);
		}
		ranges[i] = frame_flow_function_at(flow, addresses->items[i]);
	}
}

struct code_range *function_bounds_find(const struct elf_file *file,
					const struct address_list *addresses)
{
	struct code_range *ranges = xcalloc(addresses->count + 1, sizeof(*ranges));

	add_symbols(file, addresses, ranges);
	add_unwind_information(file, addresses, ranges);
	add_go_functions(file, addresses, ranges);
	add_flow(file, addresses, ranges);
	return ranges;
}
