#include "capture/processes/moved_code.h"

#include <fcntl.h>

#include "base/clock.h"
#include "base/text.h"
#include "shared/location.h"

#define MOST_GUESSES 32
#define MOST_NEIGHBOURS 64
#define MOST_SEGMENTS 16
#define MOST_COMPARED_BLOCKS 256
#define BLOCK_BYTES 4096
#define COPYING_TIME SECOND

bool moved_code_may_be_in(const struct mapped_region *region)
{
	if (region->inode)
		return text_ends_with(region->path, " (deleted)");
	return *region->path != '[' || text_starts_with(region->path, "[anon") ||
	       !strcmp(region->path, "[heap]");
}

static bool is_file_of(const struct code_file *file, const struct mapped_region *region)
{
	return (uint32_t)file->inode == (uint32_t)region->inode;
}

static void add_guess(moved_guesses *guesses, struct moved_guess guess)
{
	if (guess.start < guess.end && guesses->count < MOST_GUESSES)
		vector_push(guesses, guess);
}

void moved_code_guess_replaced(moved_guesses *guesses, const struct code_mapping *mapping,
			       const struct mapped_region *region, uint64_t time_ns)
{
	uint64_t start = MAX(mapping->start, region->start);

	if (!mapping->file->jit && !is_file_of(mapping->file, region))
		add_guess(guesses,
			  (struct moved_guess){ start, MIN(mapping->end, region->end),
						mapping->location + (start - mapping->start),
						time_ns + COPYING_TIME });
}

/* The parts of `copy` where the file's code would be, were it loaded `bias` from its addresses. */
static void guess_segments(moved_guesses *guesses, const struct code_file *file, uint64_t bias,
			   const struct mapped_region *copy)
{
	vector_for_each(segment, &file->segments) {
		uint64_t loaded = segment->address + bias, start = MAX(loaded, copy->start);
		uint64_t offset = segment->offset + (start - loaded);

		if (offset <= LOCATION_OFFSET_MASK)
			add_guess(guesses,
				  (struct moved_guess){
					  start, MIN(loaded + segment->size, copy->end),
					  (uint64_t)file->id << LOCATION_OFFSET_BITS | offset, 0 });
	}
}

struct neighbour_search {
	moved_guesses *guesses;
	struct code_files *files;
	uint32_t tid;
	struct root *root;
	unsigned int neighbours;
	VECTOR(struct mapped_region) copies; /* since the last mapping of a file; with no paths */
};

static void ask_neighbour(struct neighbour_search *search, const struct mapped_region *neighbour)
{
	if (!neighbour->inode || !search->copies.count || search->neighbours++ >= MOST_NEIGHBOURS)
		return;

	const struct code_file *file =
		code_files_find(search->files, neighbour) ?:
			code_files_open(search->files, neighbour, search->tid, search->root);
	AUTO(elf_file) elf = NULL;

	if (!file || file->fd < 0)
		return;

	AUTO(error) error = elf_file_open(file->fd, ELF_ACCESS_COPY, &elf);
	uint64_t page_mask = getpagesize() - 1;

	/* Segments can share a page of the file, so the neighbour may be any of several. */
	for (size_t i = 0; !error && i < MIN(elf->segments.count, MOST_SEGMENTS); i++) {
		const struct elf_segment *segment = &elf->segments.items[i];
		uint64_t address = segment->address + (neighbour->offset - segment->offset);

		if (neighbour->offset < (segment->offset & ~page_mask) ||
		    neighbour->offset >= segment->offset + segment->size)
			continue;
		vector_for_each(copy, &search->copies) {
			if (!is_file_of(file, copy))
				guess_segments(search->guesses, file, neighbour->start - address,
					       copy);
		}
	}
}

void moved_code_guess_by_neighbours(moved_guesses *guesses, struct code_files *files, uint32_t tid,
				    struct root *root)
{
	struct neighbour_search search = { guesses, files, tid, root, 0, {} };
	AUTO_FREE char *path = xasprintf("/proc/%u/maps", tid);
	AUTO_FCLOSE FILE *maps = fopen(path, "re");
	AUTO_FREE char *line = NULL;
	AUTO_FREE char *last_path = NULL;
	struct mapped_region region, last = {};
	size_t capacity = 0;

	while (maps && getline(&line, &capacity, maps) > 0) {
		const char *permissions = procfs_parse_region(line, &region);

		if (!permissions)
			continue;
		if (permissions[2] == 'x' && moved_code_may_be_in(&region)) {
			region.path = NULL;
			if (search.copies.count < MOST_GUESSES)
				vector_push(&search.copies, region);
		} else if (region.inode && permissions[3] == 'p') {
			ask_neighbour(&search, &last);
			ask_neighbour(&search, &region);
			search.copies.count = 0;
			free(last_path);
			last = region;
			last.path = last_path = xstrdup(region.path);
		}
	}
	ask_neighbour(&search, &last);
	vector_deinit(&search.copies);
}

void moved_code_forget(moved_guesses *guesses, uint64_t start, uint64_t end)
{
	size_t kept = 0;

	vector_for_each(guess, guesses) {
		if (guess->end <= start || end <= guess->start)
			guesses->items[kept++] = *guess;
	}
	guesses->count = kept;
}

static bool blocks_match(int memory, uint64_t address, int file, uint64_t offset, uint64_t size)
{
	uint64_t step = MAX(BLOCK_BYTES, howmany(size, MOST_COMPARED_BLOCKS));
	uint8_t mapped[BLOCK_BYTES], stored[BLOCK_BYTES];

	for (uint64_t at = 0; at < size; at += step) {
		ssize_t length = (ssize_t)MIN(size - at, BLOCK_BYTES);

		if (pread(memory, mapped, length, (off_t)(address + at)) != length ||
		    pread(file, stored, length, (off_t)(offset + at)) != length ||
		    memcmp(mapped, stored, length) != 0)
			return false;
	}
	return true;
}

/* Unlike process_vm_readv(), a read of this file does not wait for a userfaultfd handler. */
bool moved_code_matches(const struct moved_guess *guess, const struct code_file *file, uint32_t tid)
{
	AUTO_FREE char *path = xasprintf("/proc/%u/mem", tid);
	AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
	uint64_t first = guess->location & LOCATION_OFFSET_MASK;
	size_t compared = 0;

	vector_for_each(segment, &file->segments) {
		uint64_t start = MAX(first, segment->offset);
		uint64_t end =
			MIN(first + (guess->end - guess->start), segment->offset + segment->size);

		if (start >= end)
			continue;
		if (compared++ == MOST_SEGMENTS ||
		    !blocks_match(memory, guess->start + (start - first), file->fd, start,
				  end - start))
			return false;
	}
	return compared;
}
