#include "binary/dwarf_names.h"

#include <dwarf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/files.h"
#include "binary/dwarf_unit.h"

struct dwarf_reader {
	const struct elf_file *file;
	const struct debug_search *search;
	struct line_sections sections;
	bool lacks_split_unit;
};

static struct elf_section debug_section(const struct elf_file *file, const char *kind)
{
	AUTO_FREE char *name = xasprintf(".debug_%s", kind);
	AUTO_FREE char *old_compressed_name = xasprintf(".zdebug_%s", kind);
	struct elf_section section = elf_file_section(file, name);

	return section.handle ? section : elf_file_section(file, old_compressed_name);
}

bool dwarf_is_in(const struct elf_file *file)
{
	return debug_section(file, "info").handle;
}

static void cleanup_dwarf(Dwarf **dwarf)
{
	dwarf_end(*dwarf);
}

/*
 * libdw inflates every section that it knows, and follows .gnu_debugaltlink wherever it points.
 * Taking away a section's name, in our copy of its header, prevents both.
 */
static Dwarf *open_dwarf(const struct elf_file *file)
{
	static const char *const unwanted[] = {
		".gnu_debugaltlink", ".debug_aranges", ".debug_loc",	  ".debug_loclists",
		".debug_macinfo",    ".debug_macro",   ".debug_pubnames",
	};

	for (size_t i = 0; i < ARRAY_SIZE(unwanted); i++) {
		struct elf_section section = elf_file_section(file, unwanted[i]);

		section.header.sh_name = 0;
		if (section.handle)
			gelf_update_shdr(section.handle, &section.header);
	}
	return dwarf_begin_elf(file->elf, DWARF_C_READ, NULL);
}

static bool is_regular_or_absent(int root_fd, const char *first, const char *second,
				 const char *name)
{
	AUTO_FREE char *path = *name == '/'   ? xstrdup(name) :
			       *second == '/' ? xasprintf("%s/%s", second, name) :
						xasprintf("%s/%s/%s", first, second, name);
	AUTO_CLOSE int fd = file_open_in_root(root_fd, path);

	return fd >= 0 || errno != EINVAL;
}

/* libdw tries beside the file and then the compile directory, and would block on a FIFO. */
static bool split_unit_is_safe_to_open(const struct dwarf_reader *reader, Dwarf_Die *unit)
{
	const char *name = dwarf_entry_string(unit, DW_AT_dwo_name) ?:
				   dwarf_entry_string(unit, DW_AT_GNU_dwo_name);
	const char *compile_directory = dwarf_entry_string(unit, DW_AT_comp_dir) ?: ".";
	AUTO_FREE char *link = xasprintf("/proc/self/fd/%d", reader->file->fd);
	AUTO_FREE char *path = realpath(link, NULL);
	const char *beside = path ? dirname(path) : "";
	int root_fd = reader->search->query->root_fd;

	return name && is_regular_or_absent(root_fd, beside, ".", name) &&
	       is_regular_or_absent(root_fd, beside, compile_directory, name);
}

static bool change_root(int root_fd)
{
	return !fchdir(root_fd) && !chroot(".");
}

static bool is_our_root(int root_fd)
{
	struct stat theirs, ours;

	return !fstat(root_fd, &theirs) && !stat("/", &ours) && theirs.st_dev == ours.st_dev &&
	       theirs.st_ino == ours.st_ino;
}

/* libdw cannot be handed a .dwo file, so its own search runs inside the target's root. */
static void name_split_unit(struct dwarf_reader *reader, Dwarf_Die *unit,
			    const struct address_list *addresses)
{
	int root_fd = reader->search->query->root_fd;
	AUTO_CLOSE int our_root = open("/", O_PATH | O_DIRECTORY | O_CLOEXEC);
	bool safe = split_unit_is_safe_to_open(reader, unit);
	bool moved = safe && change_root(root_fd);
	Dwarf_Die split = {};

	if (moved || (safe && is_our_root(root_fd)))
		dwarf_cu_info(unit->cu, NULL, NULL, NULL, &split, NULL, NULL, NULL);
	reader->lacks_split_unit |= !split.addr;
	dwarf_unit_name(unit, split.addr ? &split : unit, &reader->sections, addresses,
			reader->search->names);
	if (moved && !change_root(our_root))
		abort();
}

static void find_unnamed_addresses(const struct debug_search *search, Dwarf_Die *unit,
				   struct address_list *found)
{
	const struct address_list *addresses = &search->query->addresses;
	struct range_walk range = {};

	while (range_walk_next(&range, unit)) {
		for (size_t i = address_list_lower_bound(addresses, range.start);
		     i < addresses->count && addresses->items[i] < range.end; i++) {
			if (!search->names->places.items[i].frame_count)
				vector_push(found, addresses->items[i]);
		}
	}
	address_list_sort(found);
}

/* Each unit's first entry gives its ranges. .debug_aranges would do, but clang writes none. */
static void name_units(struct dwarf_reader *reader, Dwarf *dwarf)
{
	Dwarf_CU *position = NULL;
	Dwarf_Die unit;
	uint8_t type;

	while (!dwarf_get_units(dwarf, position, &position, NULL, &type, &unit, NULL)) {
		AUTO_FREE struct address_list addresses = {};

		if (type == DW_UT_compile || type == DW_UT_skeleton)
			find_unnamed_addresses(reader->search, &unit, &addresses);
		if (!addresses.count)
			continue;
		if (type == DW_UT_skeleton)
			name_split_unit(reader, &unit, &addresses);
		else
			dwarf_unit_name(&unit, &unit, &reader->sections, &addresses,
					reader->search->names);
	}
}

void dwarf_names_add(const struct elf_file *file, const char *path,
		     const struct debug_search *search)
{
	AUTO(debug_file) shared = debug_finder_find_shared(search, file, path);
	CLEANUP(cleanup_dwarf) Dwarf *shared_dwarf = shared ? open_dwarf(shared->elf) : NULL;
	CLEANUP(cleanup_dwarf) Dwarf *dwarf = open_dwarf(file);
	struct dwarf_reader reader = { .file = file, .search = search };

	if (!dwarf) {
		code_names_add_note(search->names, "Cannot read the DWARF in %s: %s.", path,
				    dwarf_errmsg(-1));
		return;
	}
	if (shared_dwarf)
		dwarf_setalt(dwarf, shared_dwarf);
	reader.sections = (struct line_sections){
		.lines = elf_file_section_bytes(file, debug_section(file, "line")),
		.line_strings = elf_file_section_bytes(file, debug_section(file, "line_str")),
		.strings = elf_file_section_bytes(file, debug_section(file, "str")),
	};
	name_units(&reader, dwarf);
	if (reader.lacks_split_unit)
		code_names_add_note(search->names,
				    "%s lacks some inlined frames: put its .dwo files back where "
				    "they were built.",
				    search->query->path);
}
