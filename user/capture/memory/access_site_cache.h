/* Decodes the accesses at locations, each once, and many to one reading of a file's symbols. */
#pragma once

#include "binary/code/access_site.h"
#include "capture/processes/code_files.h"

struct site_book {
	const struct code_files *files;

	/* Private. */
	struct hash_map sites;		     /* by location and mode */
	struct hash_map elves;		     /* by file id */
	VECTOR(struct code_range) functions; /* those found so far, as locations, in order */
	struct address_list wanted[SITE_STALLED + 1];
	struct decoder *decoder;
};

struct error *site_book_init(struct site_book *book, const struct code_files *files);
void site_book_deinit(struct site_book *book);

/* Puts a location on the list of the next site_book_decode(). Returns whether it is new. */
bool site_book_want(struct site_book *book, uint64_t location, enum site_mode mode);
void site_book_decode(struct site_book *book);

/* All zeroes until it is decoded, and for code whose functions have no known bounds. */
struct access_site site_book_find(const struct site_book *book, uint64_t location,
				  enum site_mode mode);

/* The file's own headers, or NULL. */
const struct elf_file *site_book_elf(struct site_book *book, uint32_t file_id);

/* The linked address of a location; 0 if there is none. */
uint64_t site_book_address(struct site_book *book, uint64_t location);
