#include "profile/naming/recorded_binary.h"

#include <errno.h>

#include "base/text.h"

struct binary_search {
	const struct profile *profile;
	const char *build_id;
	struct recorded_binary *found;
	struct error *first_error; /* of the first file that was there */
};

void recorded_binary_destroy(struct recorded_binary *binary)
{
	if (!binary)
		return;
	decoder_destroy(binary->decoder);
	elf_file_destroy(binary->elf);
	cleanup_close(&binary->fd);
	free(binary->path);
	free(binary);
}

/* A separate debug file has the build ID and the sections, but not their bytes. */
static bool holds_code(const struct elf_file *file)
{
	return elf_file_section(file, ".text").handle || !elf_file_section(file, ".symtab").handle;
}

static struct error *check_identity(const struct binary_search *search,
				    const struct recorded_binary *binary)
{
	const char *build_id = binary->elf->build_id;
	uint64_t began = search->profile->start_ns;

	if (strcmp(build_id, search->build_id) != 0)
		return error_create("%s has changed since it was recorded: its build ID is %s, and "
				    "the profile's is %s",
				    binary->path, *build_id ? build_id : "missing",
				    *search->build_id ? search->build_id : "missing");
	if (!*build_id && (!began || file_stamp_of(binary->fd).modified_ns > began))
		return error_create(
			"%s may have changed since it was recorded: it has no build ID, "
			"and is not older than the recording",
			binary->path);
	if (!holds_code(binary->elf))
		return error_create("%s has only debug information, and no code", binary->path);
	return NULL;
}

static struct error *open_candidate(const struct binary_search *search,
				    struct recorded_binary *binary)
{
	if (binary->fd < 0)
		return error_create("cannot open %s: %m", binary->path);

	struct error *error = elf_file_open(binary->fd, ELF_ACCESS_COPY, &binary->elf);

	error = error ?: decoder_create(binary->elf->header.e_machine, &binary->decoder);
	return error ? error_wrap(error, "%s", binary->path) : check_identity(search, binary);
}

/* Takes `path`. */
static void consider(struct binary_search *search, char *path)
{
	AUTO(recorded_binary) binary = xcalloc(1, sizeof(*binary));

	*binary = (struct recorded_binary){ .path = path, .fd = -1 };
	if (search->found)
		return;
	binary->fd =
		strcmp(path, "[vdso]") != 0 ? file_open_stored(path) : elf_file_copy_own_vdso();
	if (binary->fd < 0 && errno == ENOENT)
		return;

	AUTO(error) error = open_candidate(search, binary);

	if (!error)
		search->found = TAKE(binary);
	else if (!search->first_error)
		search->first_error = TAKE(error);
}

static void look_in_folder(struct binary_search *search, const char *folder, const char *path)
{
	const char *id = search->build_id;

	if (!strstr(path, "../"))
		consider(search, xasprintf("%s/%s", folder, path + (*path == '/')));
	consider(search, xasprintf("%s/%s", folder, text_basename(path)));
	if (strlen(id) <= 2 || id[strspn(id, "0123456789abcdef")])
		return;
	consider(search, xasprintf("%s/.build-id/%.2s/%s", folder, id, id + 2));
	consider(search, xasprintf("%s/.build-id/%.2s/%s.debug", folder, id, id + 2));
}

struct error *recorded_binary_find(const struct profile *profile, uint32_t mapping,
				   const struct naming_options *options,
				   struct recorded_binary **result)
{
	const struct profile_mapping *recorded = &profile->mappings.items[mapping];
	const char *path = profile_string(profile, recorded->path);
	struct binary_search search = { .profile = profile,
					.build_id = profile_string(profile, recorded->build_id) };

	if (*path == '/' || !strcmp(path, "[vdso]"))
		consider(&search, xstrdup(path));
	vector_for_each(folder, &options->debug_dirs)
		look_in_folder(&search, *folder, path);
	if (!search.found)
		return error_advise(search.first_error ?:
					    error_create("%s is not on this machine", path),
				    "Record again, or name a folder that holds the recorded binary "
				    "with --debug-dir.");
	error_destroy(search.first_error);
	*result = search.found;
	return NULL;
}

uint64_t recorded_binary_address(const struct recorded_binary *binary,
				 const struct profile *profile, uint32_t location)
{
	uint64_t offset = profile_offset_of(profile, location);
	const struct elf_segment *segment = elf_file_segment_at_offset(binary->elf, offset);

	return segment && segment->executable ? offset - segment->offset + segment->address : 0;
}
