#include "capture/memory/access_site_cache.h"

#define MOST_SITES (4UL * RECIPE_CAPACITY)
#define MODE_SHIFT 62 /* above every location */

struct error *site_book_init(struct site_book *book, const struct code_files *files)
{
	*book = (struct site_book){ .files = files };
	return decoder_create(UNWIND_ELF_MACHINE, &book->decoder);
}

void site_book_deinit(struct site_book *book)
{
	hash_map_for_each(slot, &book->sites)
		free(slot->value);
	hash_map_for_each(slot, &book->elves)
		elf_file_destroy(slot->value);
	hash_map_deinit(&book->sites);
	hash_map_deinit(&book->elves);
	vector_deinit(&book->functions);
	for (size_t mode = 0; mode < ARRAY_SIZE(book->wanted); mode++)
		vector_deinit(&book->wanted[mode]);
	decoder_destroy(book->decoder);
}

static uint64_t key_of(uint64_t location, enum site_mode mode)
{
	return (uint64_t)mode << MODE_SHIFT | location;
}

bool site_book_want(struct site_book *book, uint64_t location, enum site_mode mode)
{
	bool is_full = mode == SITE_STALLED && book->sites.count >= MOST_SITES;

	if (!location || is_full || hash_map_get(&book->sites, key_of(location, mode)))
		return false;
	hash_map_set(&book->sites, key_of(location, mode), xcalloc(1, sizeof(struct access_site)));
	vector_push(&book->wanted[mode], location);
	return true;
}

struct access_site site_book_find(const struct site_book *book, uint64_t location,
				  enum site_mode mode)
{
	const struct access_site *site = hash_map_get(&book->sites, key_of(location, mode));

	return site ? *site : (struct access_site){};
}

const struct elf_file *site_book_elf(struct site_book *book, uint32_t file_id)
{
	const struct code_file *file = code_files_by_id(book->files, file_id);
	struct elf_file *elf = hash_map_get(&book->elves, file_id);

	if (elf || !file || file->jit || file->fd < 0 || !file_is_unchanged(file->fd, file->stamp))
		return elf;

	AUTO(error) error = elf_file_open(file->fd, ELF_ACCESS_COPY, &elf);

	if (error)
		return NULL;
	hash_map_set(&book->elves, file_id, elf);
	return elf;
}

uint64_t site_book_address(struct site_book *book, uint64_t location)
{
	const struct elf_file *elf = site_book_elf(book, location >> LOCATION_OFFSET_BITS);

	return elf ? elf_file_address_at_offset(elf, location & LOCATION_OFFSET_MASK) : 0;
}

static const struct code_range *function_around(const struct site_book *book, uint64_t location)
{
	size_t rank = vector_rank(&book->functions, location);

	return rank && location < book->functions.items[rank - 1].end ?
		       &book->functions.items[rank - 1] :
		       NULL;
}

/* For this and the next, the locations are sorted, and of one file. */
static void find_functions(struct site_book *book, const struct elf_file *elf,
			   const uint64_t *locations, size_t count)
{
	AUTO_FREE struct address_list unknown = {}, addresses = {};

	for (size_t i = 0; i < count; i++) {
		if (!function_around(book, locations[i])) {
			vector_push(&unknown, locations[i]);
			vector_push(&addresses, site_book_address(book, locations[i]));
		}
	}
	if (!unknown.count)
		return;
	address_list_sort(&addresses);

	AUTO_FREE struct code_range *ranges = function_bounds_find(elf, &addresses);

	vector_for_each(location, &unknown) {
		uint64_t address = site_book_address(book, *location);
		struct code_range range = ranges[address_list_lower_bound(&addresses, address)];

		if (range.end && range.end - range.start <= MAX_FUNCTION_BYTES &&
		    address - range.start <= (*location & LOCATION_OFFSET_MASK))
			vector_push(&book->functions,
				    (struct code_range){ *location - (address - range.start),
							 *location + (range.end - address) });
	}
	vector_sort(&book->functions, compare_leading_u64);
}

static void decode_file(struct site_book *book, const uint64_t *locations, size_t count,
			enum site_mode mode)
{
	const struct elf_file *elf = site_book_elf(book, locations[0] >> LOCATION_OFFSET_BITS);
	const struct code_range *decoded = NULL;
	AUTO(function_code) code = NULL;

	if (!elf || elf->header.e_machine != UNWIND_ELF_MACHINE)
		return;
	find_functions(book, elf, locations, count);
	for (size_t i = 0; i < count; i++) {
		const struct code_range *function = function_around(book, locations[i]);
		uint64_t address = site_book_address(book, locations[i]),
			 shift = address - locations[i];
		struct access_site *site = hash_map_get(&book->sites, key_of(locations[i], mode));

		if (function && function != decoded) {
			function_code_destroy(TAKE(code));
			error_destroy(
				function_code_read(elf, book->decoder,
						   &(struct code_range){ function->start + shift,
									 function->end + shift },
						   1, &code));
			decoded = function;
		}
		if (function && code)
			*site = access_site_find(code, address, mode);
	}
}

void site_book_decode(struct site_book *book)
{
	for (size_t mode = 0; mode < ARRAY_SIZE(book->wanted); mode++) {
		struct address_list *wanted = &book->wanted[mode];

		address_list_sort(wanted);
		for (size_t first = 0, end; first < wanted->count; first = end) {
			end = vector_rank(wanted, wanted->items[first] | LOCATION_OFFSET_MASK);
			decode_file(book, &wanted->items[first], end - first, mode);
		}
		wanted->count = 0;
	}
}
