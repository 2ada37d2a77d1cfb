/* The accesses that were seen, the cache lines that they are on, and when threads met on those. */
#pragma once

#include "capture/memory/access_site_cache.h"
#include "capture/memory/data_regions.h"
#include "capture/processes/tracker.h"
#include "profile/model/accesses.h"

#define LINE_WORDS (LINE_BYTES / 8)

/* A line of one address space or, with no pid, of a shared object, whatever maps it. */
struct line_key {
	uint64_t pid;
	uint64_t space; /* when the process's program began, or the object's device */
	uint64_t inode;
	uint64_t address; /* or the offset in the object */
};

/* Tells whether those who came by make a meeting. All zeroes is nobody. */
struct overlap_window {
	uint32_t tid, cpu; /* of the first */
	bool has_company;  /* another thread, on another CPU */
	bool has_writer;
};

/* Returns whether it is a meeting now. */
bool overlap_window_add(struct overlap_window *window, uint32_t tid, uint32_t cpu, bool writes);

struct line_visitor {
	uint32_t tid;
	uint32_t windows, last_window;
	uint32_t writing_windows, last_writing_window;
};

struct cache_line {
	struct line_key key;
	VECTOR(struct line_visitor) visitors;
	uint32_t first_window, last_window;
	struct overlap_window window; /* in the last window */
	struct line_overlaps overlaps;
	double heat; /* recent visits; for the watcher, who lets it cool */
	uint32_t word_visits[LINE_WORDS], word_writes[LINE_WORDS];
	uint8_t next_word, rival_word; /* the watcher's too; the second is a word + 1 */
};

struct known_access {
	struct access_key key;
	uint32_t line; /* its index + 1; 0 without an address */
	const char *region;
	uint32_t file_id; /* for a global variable, its file and its address as linked */
	uint64_t linked_address;
	uint64_t hits;
	enum access_kind watched_kind; /* what a watchpoint showed, where decoding cannot */
};

/* Set `tracker` and initialise `sites`; the rest starts as zeroes. */
struct cache_line_table {
	struct tracker *tracker;
	struct access_site_cache sites;
	struct data_regions regions;
	VECTOR(struct cache_line) lines;
	VECTOR(struct known_access) accesses;

	/* Private. */
	struct interner line_keys, access_keys, watched;
};

void cache_line_table_deinit(struct cache_line_table *table);

/* The result lives until the next call. Where it is new, the sooner the more is known of it. */
struct known_access *cache_line_table_add_access(struct cache_line_table *table,
						 const struct access_key *key);

/* Notes that it was sampled in a window. Windows must come in order, or nearly. */
void cache_line_table_visit(struct cache_line_table *table, const struct known_access *access,
			    uint32_t window);

void cache_line_table_count_hit(struct cache_line_table *table, struct known_access *access);

/* False for a guess, until a watchpoint has seen that thread's instruction at that address. */
bool cache_line_table_is_confirmed(const struct cache_line_table *table,
				   const struct access_key *key);

enum access_kind cache_line_table_kind(const struct cache_line_table *table,
				       const struct known_access *access);

/* Where a process sees the line; 0 if it does not. */
uint64_t cache_line_table_address_in(struct cache_line_table *table, const struct cache_line *line,
				     struct space_owner owner);

struct line_overlaps cache_line_overlaps(const struct cache_line *line);
