/*
 * What HotSpot's walker knows of a process's code: where the interpreter is, which blob of the code
 * cache holds an address, and which method a frame runs.
 */
#pragma once

#include "shared/runtime_notes.h"
#include "shared/runtime_reading.h"
#include "shared/runtime_standing.h"
#include "shared/runtimes/hotspot_layout.h"

#define HOTSPOT_HEAPS 3
/* A byte of a heap's segment map is 0 at the start of a block, or else a way back towards it. */
#define HOTSPOT_FREE_SEGMENT 0xff
#define HOTSPOT_MOST_HOPS 64
#define HOTSPOT_RECENT_BLOCK_BITS 10
#define HOTSPOT_MOST_RECENT_BYTES (1 << 18)

/* Fixed once the VM has started, so it is kept in the walk's hints. */
struct hotspot_code_cache {
	__u64 seal;
	struct hotspot_heap {
		__u64 start, size, segment_map;
	} heaps[HOTSPOT_HEAPS];
	__u64 segment_bits;
	__u64 interpreter, interpreter_size;
	__u64 call_stub_return; /* where Java returns to when the VM has called it */
};

RUNTIME_FITS(hotspot_code_cache, runtime_walk, hints);

struct hotspot_cursors {
	/* The last method that was identified. */
	__u64 method, bytecode;
	__u32 id, bytecode_size;
	/* In a virtual thread's frozen frames. */
	__u32 object_layout;
	__u64 next_chunk, chunk_end, entry_end;
	__u64 blob;		   /* the last that was found */
	__u64 other_stack_pointer; /* what the next frame's may be instead; else 0 */
};

/* What lasts between walks on one CPU. */
struct hotspot_memory {
	/* The low halves of the blocks that addresses were last found in; checked at each use. */
	__u32 blocks[1 << HOTSPOT_RECENT_BLOCK_BITS];
	struct runtime_standing_frame standing[RUNTIME_STANDING_FRAMES];
};

RUNTIME_FITS(hotspot_cursors, runtime_walk, cursors);
RUNTIME_FITS(hotspot_memory, runtime_memory, words);

RUNTIME_INLINE struct hotspot_memory *hotspot_memory_of(struct runtime_walk *walk)
{
	return (struct hotspot_memory *)runtime_memory(walk);
}

RUNTIME_INLINE struct hotspot_code_cache *hotspot_code_cache_of(struct runtime_walk *walk)
{
	return (struct hotspot_code_cache *)walk->hints;
}

RUNTIME_INLINE struct hotspot_cursors *hotspot_cursors_of(struct runtime_walk *walk)
{
	return (struct hotspot_cursors *)walk->cursors;
}

RUNTIME_INLINE __u16 hotspot_short_at(const struct runtime_walk *walk, __u64 offset)
{
	return runtime_int_at(walk, offset);
}

/* Walks of other processes and runtimes write to the hints too. */
RUNTIME_INLINE __u64 hotspot_seal(const struct runtime_walk *walk)
{
	__u64 seal = walk->thread.process;

	for (__u32 i = 1; i < sizeof(struct hotspot_code_cache) / 8; i++)
		seal = seal * HASH_MULTIPLIER + walk->hints[i];
	return seal | 1;
}

RUNTIME_FUNCTION int hotspot_find_code_cache(struct runtime_walk *walk)
{
	if (!walk)
		return false;

	const struct hotspot_layout *layout = hotspot_layout_of(&walk->layout);
	struct hotspot_code_cache *cache = hotspot_code_cache_of(walk);
	__u64 root = walk->thread.runtime.root;
	__u64 array = runtime_read_word(walk, root + layout->heaps);
	__u64 items = runtime_read_word(walk, array + layout->array_items);
	__u32 count = runtime_read_word(walk, array + layout->array_length);
	__u64 queue = runtime_read_word(walk, root + layout->interpreter);

	for (__u32 i = 0; i < HOTSPOT_HEAPS; i++) {
		__u64 heap = i < count ? runtime_read_word(walk, items + 8UL * i) : 0;
		__u64 memory = heap + layout->heap_memory;

		cache->heaps[i] = (struct hotspot_heap){};
		if (!heap)
			continue;
		cache->heaps[i].start = runtime_read_word(walk, memory + layout->space_start);
		cache->heaps[i].size =
			runtime_read_word(walk, memory + layout->space_end) - cache->heaps[i].start;
		cache->heaps[i].segment_map = runtime_read_word(
			walk, heap + layout->heap_segment_map + layout->space_start);
		cache->segment_bits = runtime_read_word(walk, heap + layout->heap_segment_bits);
	}
	cache->interpreter = runtime_read_word(walk, queue + layout->queue_start);
	cache->interpreter_size = (__u32)runtime_read_word(walk, queue + layout->queue_size);
	cache->call_stub_return = runtime_read_word(walk, root + layout->call_stub_return);
	cache->seal = 0;
	return count != 0;
}

/* NULL if the address is not in the code cache. */
RUNTIME_INLINE const struct hotspot_heap *hotspot_heap_of(struct runtime_walk *walk, __u64 address)
{
	const struct hotspot_heap *heaps = hotspot_code_cache_of(walk)->heaps;

	for (int i = 0; i < HOTSPOT_HEAPS; i++) {
		if (address - heaps[i].start < heaps[i].size)
			return &heaps[i];
	}
	return 0;
}

RUNTIME_FUNCTION int hotspot_is_code(struct runtime_walk *walk, __u64 address)
{
	return walk && hotspot_heap_of(walk, address);
}

RUNTIME_INLINE bool hotspot_is_interpreter(struct runtime_walk *walk, __u64 address)
{
	const struct hotspot_code_cache *cache = hotspot_code_cache_of(walk);

	return address - cache->interpreter < cache->interpreter_size;
}

/* These give fields of the blob that hotspot_find_blob() has just found. */
RUNTIME_INLINE __u32 hotspot_blob_int(const struct runtime_walk *walk, __u64 offset)
{
	return runtime_int_at(walk, hotspot_layout_of(&walk->layout)->block_bytes + offset);
}

RUNTIME_INLINE __u64 hotspot_blob_word(const struct runtime_walk *walk, __u64 offset)
{
	return runtime_word_at(walk, hotspot_layout_of(&walk->layout)->block_bytes + offset);
}

RUNTIME_INLINE __u64 hotspot_blob_address(struct runtime_walk *walk, __u64 offset)
{
	if (hotspot_layout_of(&walk->layout)->version < HOTSPOT_OFFSETS_IN_BLOB)
		return hotspot_blob_word(walk, offset);
	return hotspot_cursors_of(walk)->blob + (__s32)hotspot_blob_int(walk, offset);
}

RUNTIME_INLINE bool hotspot_blob_is_method(const struct runtime_walk *walk)
{
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->layout);

	return (__u16)hotspot_blob_int(walk, layout->header_size) == layout->nmethod_bytes;
}

RUNTIME_INLINE bool hotspot_read_block(struct runtime_walk *walk, __u64 block, __u64 address)
{
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->layout);
	__u64 blob = block + layout->block_bytes;

	hotspot_cursors_of(walk)->blob = blob;
	return runtime_read(walk, block, layout->blob_read) &&
	       runtime_byte_at(walk, layout->block_is_used) == 1 &&
	       address - blob < hotspot_blob_int(walk, layout->blob_size);
}

/* Sets the cursor, and reads the blob's header into `buffer`. */
RUNTIME_FUNCTION int hotspot_find_blob(struct runtime_walk *walk, __u64 address)
{
	if (!walk)
		return false;

	struct hotspot_memory *memory = hotspot_memory_of(walk);
	const struct hotspot_heap *heap = hotspot_heap_of(walk, address);

	if (!memory || !heap)
		return false;

	__u32 *recent =
		&memory->blocks[address * HASH_MULTIPLIER >> (64 - HOTSPOT_RECENT_BLOCK_BITS)];
	__u32 distance = address - *recent;

	/* A block is marked when it is freed, so one that still looks like a method's is one. */
	if (distance < HOTSPOT_MOST_RECENT_BYTES &&
	    hotspot_read_block(walk, address - distance, address) && hotspot_blob_is_method(walk))
		return true;
	runtime_forgive_guesses(walk);

	__u64 bits = hotspot_code_cache_of(walk)->segment_bits % 32;
	__u64 start = heap->start, map = heap->segment_map, segment = (address - start) >> bits;

	for (int hops = 0;; hops++) {
		if (hops == HOTSPOT_MOST_HOPS || !runtime_read(walk, map + segment, 1))
			return false;

		__u8 back = runtime_byte_at(walk, 0);

		if (back == HOTSPOT_FREE_SEGMENT)
			return false;
		if (!back)
			break;
		segment -= back;
	}
	*recent = start + (segment << bits);
	return hotspot_read_block(walk, start + (segment << bits), address);
}

RUNTIME_INLINE __u32 hotspot_identify_blob(struct runtime_walk *walk)
{
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->layout);

	walk->code = (struct runtime_code){ .first_line = HOTSPOT_COMPILED };
	if (hotspot_blob_is_method(walk)) {
		walk->code.parts[RUNTIME_LINES] = hotspot_cursors_of(walk)->blob;
		return runtime_identify(walk, hotspot_blob_int(walk, layout->compile_id));
	}
	walk->code.first_line = HOTSPOT_STUB;
	walk->code.parts[RUNTIME_NAME] = hotspot_blob_word(walk, layout->blob_name);
	return runtime_identify(walk, 0);
}

/* A Symbol starts with its length, a random number, and a count of references, which changes. */
RUNTIME_FUNCTION __u64 hotspot_check_symbol(struct runtime_walk *walk, __u64 symbol)
{
	if (!walk)
		return 0;

	const struct runtime_note *note = runtime_note_find(walk, symbol);

	if (note)
		return note->value;

	__u64 count = 0xffffULL << hotspot_layout_of(&walk->layout)->symbol_count % 8 * 8;
	/* One that the VM has not touched cannot be read, but the loader can still name it. */
	__u64 check = runtime_guess_word(walk, symbol) & ~count;

	runtime_note_add(walk, (struct runtime_note){ .key = symbol, .value = check });
	return check;
}

/* Sets the parts that all methods of a constant pool share: the Symbols of the class and file. */
RUNTIME_INLINE bool hotspot_read_class(struct runtime_walk *walk, __u64 pool)
{
	const struct hotspot_layout *layout = hotspot_layout_of(&walk->layout);
	const struct runtime_note *note = runtime_note_find(walk, pool);
	__u64 *parts = walk->code.parts;

	if (note) {
		parts[RUNTIME_OTHER] = note->value;
		parts[RUNTIME_PATH] = note->check;
		return true;
	}
	if (!runtime_read(walk, pool, layout->pool_bytes))
		return false;

	__u64 holder = runtime_word_at(walk, layout->holder);
	__u16 file = layout->version < HOTSPOT_FILE_IN_POOL ?
			     runtime_read_word(walk, holder + layout->file_index) :
			     hotspot_short_at(walk, layout->file_index);

	parts[RUNTIME_OTHER] = runtime_read_word(walk, holder + layout->class_name);
	if (!parts[RUNTIME_OTHER])
		return false;
	parts[RUNTIME_PATH] =
		file ? runtime_read_word(walk, pool + layout->pool_bytes + 8UL * file) : 0;
	runtime_note_add(walk,
			 (struct runtime_note){ pool, parts[RUNTIME_OTHER], parts[RUNTIME_PATH] });
	return true;
}

/*
 * Sets the cursors of a Method. A class that is loaded after another was unloaded can have all of
 * its addresses, so the check is of the Symbols' contents.
 */
RUNTIME_FUNCTION int hotspot_identify_method(struct runtime_walk *walk, __u64 method)
{
	if (!walk || !method)
		return false;

	const struct hotspot_layout *layout = hotspot_layout_of(&walk->layout);
	struct hotspot_cursors *at = hotspot_cursors_of(walk);
	__u64 *parts = walk->code.parts;

	if (method == at->method)
		return true;
	parts[RUNTIME_LINES] = runtime_read_word(walk, method + layout->const_method);
	if (!runtime_read(walk, parts[RUNTIME_LINES], layout->const_method_bytes))
		return false;

	__u64 pool = runtime_word_at(walk, layout->pool), entries = pool + layout->pool_bytes;
	__u64 name = entries + 8UL * hotspot_short_at(walk, layout->name_index);
	__u64 size = hotspot_short_at(walk, layout->bytecode_size);

	if (!hotspot_read_class(walk, pool))
		return false;
	parts[RUNTIME_NAME] = runtime_read_word(walk, name);
	walk->code.first_line = HOTSPOT_INTERPRETED;
	at->method = method;
	at->bytecode = parts[RUNTIME_LINES] + layout->const_method_bytes;
	at->bytecode_size = size;
	at->id = runtime_identify(walk,
				  hash_mix(hotspot_check_symbol(walk, parts[RUNTIME_OTHER]) + size,
					   hotspot_check_symbol(walk, parts[RUNTIME_NAME]) << 1));
	return true;
}
