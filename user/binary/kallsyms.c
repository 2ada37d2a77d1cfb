#include "binary/kallsyms.h"

#include "binary/symbol_search.h"

/* The list has no sizes. This keeps a module's last function from claiming all that follows. */
#define MAX_FUNCTION_BYTES (256 << 10)

static bool is_code(char type, const char *name)
{
	return strchr("tTwW", type) && *name != '$' && strcmp(name, "_etext") != 0 &&
	       strcmp(name, "_einittext") != 0;
}

/* A line is "ADDRESS TYPE NAME", then perhaps a tab and "[MODULE]". */
static bool parse_line(char *line, struct symbol *symbol)
{
	char *rest;
	uint64_t start = strtoull(line, &rest, 16);

	if (!start || rest[0] != ' ' || !rest[1] || rest[2] != ' ')
		return false;

	char *name = rest + 3;

	name[strcspn(name, "\t\n")] = '\0';
	*symbol = (struct symbol){
		.start = start,
		.reach = start + MIN(MAX_FUNCTION_BYTES, UINT64_MAX - start),
		.name = is_code(rest[1], name) ? name : NULL,
		.local = rest[1] == 't',
	};
	return true;
}

/* Returns whether any symbol had an address. */
static bool offer_lines(FILE *file, struct symbol_search *search)
{
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	struct symbol symbol;
	bool any = false;

	while (getline(&line, &capacity, file) > 0) {
		if (parse_line(line, &symbol)) {
			symbol_search_offer(search, &symbol);
			any = true;
		}
	}
	return any;
}

struct code_names *kallsyms_resolve(const char *path, const struct address_list *addresses)
{
	struct code_names *names = code_names_create(addresses);
	AUTO(symbol_search) search = symbol_search_create(addresses);
	AUTO_FCLOSE FILE *file = fopen(path, "re");

	if (!file)
		code_names_add_note(names, "Kernel frames have no names: cannot read %s: %m.",
				    path);
	else if (!offer_lines(file, search))
		code_names_add_note(names,
				    "Kernel frames have no names: %s hides its addresses. Run as "
				    "root, with sysctl kernel.kptr_restrict=1.",
				    path);
	for (size_t i = 0; i < addresses->count; i++) {
		const struct symbol *symbol = symbol_search_result(search, i);

		if (symbol)
			code_names_add_frame(names, &names->places.items[i],
					     code_names_symbol_frame(names, symbol->name));
	}
	return names;
}

struct kernel_range kallsyms_scheduler_text(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	struct symbol symbol;
	uint64_t start = 0;

	while (file && getline(&line, &capacity, file) > 0) {
		if (!parse_line(line, &symbol) || !symbol.name)
			continue;
		if (!strcmp(symbol.name, "__sched_text_start"))
			start = symbol.start;
		else if (start && !strcmp(symbol.name, "__sched_text_end"))
			return (struct kernel_range){ start, symbol.start - start };
	}
	return (struct kernel_range){};
}

bool kallsyms_shows_addresses(const char *path)
{
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	size_t capacity = 0;
	struct symbol symbol;

	/* Per-CPU variables come first, and some of them are at 0. */
	for (int i = 0; file && i < 1000 && getline(&line, &capacity, file) > 0; i++) {
		if (parse_line(line, &symbol))
			return true;
	}
	return false;
}
