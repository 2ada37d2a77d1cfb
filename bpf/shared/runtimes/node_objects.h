/*
 * The part of Node's walker that reads V8's heap: from a frame's function or pc to an id.
 *
 * The collector moves and frees all of these objects, so an address alone never stands for code.
 * A function is known by its script's id and its number there, and optimised code by its serial
 * number.
 */
#pragma once

#include "shared/runtime_notes.h"
#include "shared/runtime_standing.h"
#include "shared/runtime_windows.h"
#include "shared/runtimes/node_layout.h"

/* Code lies in aligned chunks of this size, unless it is larger itself. */
#define NODE_CHUNK_BYTES (256 << 10)
#define NODE_KEPT_STARTS 1024
#define NODE_START_GRANULE 1024
#define NODE_THREADS 32

struct node_cursors {
	__u64 builtins_copy;	 /* the address of this thread's; 0 if none is known */
	__u64 script, script_id; /* the last one read */
	__u64 identity;		 /* of the last function read */
	/* The last compiled code found. */
	__u64 start, code, code_data;
	__u8 is_optimised;
	__u8 was_compiled;   /* the frame of the last step */
	__u16 has_registers; /* those of the leaf are also those of the frame that is next */
	__u32 jit_region;    /* the upper bits of the addresses that share `stack.location`'s id */
};

/* What lasts between walks on one CPU. */
struct node_memory {
	/* The low halves of where compiled code starts, by a pc in it; checked at each use. */
	__u32 starts[NODE_KEPT_STARTS];
	struct node_thread {
		__u64 key;
		__u64 builtins_copy;
	} threads[NODE_THREADS];
	struct runtime_standing_frame standing[RUNTIME_STANDING_FRAMES];
};

RUNTIME_FITS(node_cursors, runtime_walk, cursors);
RUNTIME_FITS(node_memory, runtime_memory, words);

RUNTIME_INLINE struct node_cursors *node_cursors_of(struct runtime_walk *walk)
{
	return (struct node_cursors *)walk->cursors;
}

RUNTIME_INLINE struct node_memory *node_memory_of(struct runtime_walk *walk)
{
	return (struct node_memory *)runtime_memory(walk);
}

/* 0 for a value that is no object, such as the small integer that V8 keeps in an unset field. */
RUNTIME_INLINE __u64 node_field(struct runtime_walk *walk, __u64 object, __u64 offset)
{
	return node_is_pointer(object) ? runtime_read_word(walk, object - 1 + offset) : 0;
}

/* Fills `buffer` with the start of an object, and returns its instance type. */
RUNTIME_FUNCTION __u32 node_read_object(struct runtime_walk *walk, __u64 object, __u64 size)
{
	if (!walk || !node_is_pointer(object) || !runtime_read(walk, object - 1, size))
		return NODE_NO_TYPE;
	if (node_is_forwarded(walk->buffer[0]) && !runtime_read(walk, walk->buffer[0], size))
		return NODE_NO_TYPE;

	__u64 map = walk->buffer[0];
	const struct runtime_note *note = runtime_note_find(walk, map);

	if (note)
		return note->value;

	__u64 fields = node_field(walk, map, NODE_MAP_TYPE);

	if (!fields)
		return NODE_NO_TYPE;
	runtime_note_add(walk, (struct runtime_note){ .key = map, .value = (__u16)fields });
	return (__u16)fields;
}

/* A closure's SharedFunctionInfo, or 0. */
RUNTIME_INLINE __u64 node_shared_of(struct runtime_walk *walk, __u64 function)
{
	const struct node_layout *layout = node_layout_of(&walk->layout);
	__u32 type = node_read_object(walk, function, layout->function_shared + 8);

	return type - layout->function_type < NODE_FUNCTION_TYPES ?
		       runtime_word_at(walk, layout->function_shared) :
		       0;
}

enum node_function {
	NODE_NO_FUNCTION,
	NODE_BUILT_IN,
	NODE_IN_SCRIPT,
};

/* For NODE_IN_SCRIPT, sets the cursors' script and identity. */
RUNTIME_FUNCTION int node_read_shared(struct runtime_walk *walk, __u64 shared)
{
	if (!walk)
		return NODE_NO_FUNCTION;

	const struct node_layout *layout = node_layout_of(&walk->layout);
	struct node_cursors *at = node_cursors_of(walk);

	if (node_read_object(walk, shared, layout->shared_number + 4) != layout->shared_type)
		return NODE_NO_FUNCTION;

	__u64 script = runtime_word_at(walk, layout->shared_script);
	__u32 number = runtime_int_at(walk, layout->shared_number);

	if (!script || script != at->script) {
		__u32 type = node_read_object(walk, script, NODE_SCRIPT_ID + 8);

		if (type == layout->debug_type) {
			script = runtime_word_at(walk, NODE_DEBUG_SCRIPT);
			type = node_read_object(walk, script, NODE_SCRIPT_ID + 8);
		}
		if (type != layout->script_type)
			return type != NODE_NO_TYPE ? NODE_BUILT_IN : NODE_NO_FUNCTION;
		at->script = script;
		at->script_id = runtime_word_at(walk, NODE_SCRIPT_ID);
	}
	at->identity = node_identity(at->script_id, number);
	return NODE_IN_SCRIPT;
}

/* The string that names a function. */
RUNTIME_INLINE __u64 node_name_of(struct runtime_walk *walk, __u64 shared)
{
	const struct node_layout *layout = node_layout_of(&walk->layout);
	__u64 scope = node_field(walk, shared, layout->shared_name);

	if (node_read_object(walk, scope, NODE_SCOPE_LOCAL_COUNT + 8) != layout->scope_type)
		return scope;

	struct node_name_places places =
		node_name_places(layout, runtime_word_at(walk, NODE_SCOPE_FLAGS),
				 runtime_word_at(walk, NODE_SCOPE_LOCAL_COUNT));
	__u64 name = places.name ? node_field(walk, scope, places.name) : 0;

	if (!places.inferred || (__u32)node_field(walk, name, NODE_STRING_LENGTH))
		return name;
	return node_field(walk, scope, places.inferred);
}

/* Has a string copied, if its characters are in one piece. Flattening leaves them in its first. */
RUNTIME_INLINE void node_add_text(struct runtime_walk *walk, enum runtime_part part, __u64 string)
{
	__u32 type = node_read_object(walk, string, NODE_STRING_FIRST);
	__u32 form = type & NODE_STRING_FORM_MASK,
	      length = runtime_int_at(walk, NODE_STRING_LENGTH);
	__u64 copied = NODE_COPIED_NOTHING;

	if (type != NODE_NO_TYPE && type >= NODE_FIRST_NON_STRING_TYPE)
		copied = NODE_COPIED_EMPTY;
	else if (form == NODE_STRING_JOINED || form == NODE_STRING_THIN)
		string = node_field(walk, string, NODE_STRING_FIRST);
	type = node_read_object(walk, string, NODE_STRING_FIRST);
	if (type < NODE_FIRST_NON_STRING_TYPE && !(type & NODE_STRING_FORM_MASK) &&
	    runtime_int_at(walk, NODE_STRING_LENGTH) == length)
		copied = type & NODE_STRING_ONE_BYTE ? NODE_COPIED_ONE_BYTE : NODE_COPIED_TWO_BYTES;
	walk->code.parts[part] = string - 1;
	walk->code.first_line |= copied << NODE_COPIED_FORM_SHIFT(part);
}

/* Gives an id to the function that was just read. The caller has set the rest of `walk->code`. */
RUNTIME_FUNCTION __u32 node_announce(struct runtime_walk *walk, __u64 key, __u64 shared)
{
	if (!walk)
		return RUNTIME_UNNAMED;

	const struct node_cursors *at = node_cursors_of(walk);

	node_add_text(walk, RUNTIME_NAME, node_name_of(walk, shared));
	node_add_text(walk, RUNTIME_PATH, node_field(walk, at->script, NODE_SCRIPT_NAME));
	walk->code.parts[RUNTIME_OTHER] = shared - 1;
	return runtime_announce(walk, key, at->identity);
}

/*
 * The id of a closure's function, with positions in `body`: bytecode, baseline code, or 0 for none.
 * RUNTIME_NO_FRAME for one that is built in.
 */
RUNTIME_FUNCTION __u32 node_identify_function(struct runtime_walk *walk, __u64 function, __u64 body)
{
	if (!walk)
		return RUNTIME_UNNAMED;

	__u64 shared = node_shared_of(walk, function);
	enum node_function found = node_read_shared(walk, shared);

	if (found != NODE_IN_SCRIPT)
		return found == NODE_BUILT_IN ? RUNTIME_NO_FRAME : RUNTIME_UNNAMED;

	__u64 key = hash_mix(hash_mix(walk->thread.process, node_cursors_of(walk)->identity),
			     shared ^ body << 16 ^ !!walk->is_late);
	__u32 id = runtime_recall(walk, key);

	if (id)
		return id;
	walk->code.parts[RUNTIME_LINES] = body ? body - 1 : 0;
	walk->code.first_line = walk->is_late ? NODE_IS_UNCONFIRMED : 0;
	return node_announce(walk, key, shared);
}

/*
 * The id of the optimised code that was just found; 0 if it does not say whose it is. Unless
 * `function` is 0, the code must be that closure's.
 */
RUNTIME_FUNCTION __u32 node_identify_optimised(struct runtime_walk *walk, __u64 function)
{
	if (!walk)
		return 0;

	const struct node_layout *layout = node_layout_of(&walk->layout);
	const struct node_cursors *at = node_cursors_of(walk);

	if (!runtime_read(walk, at->code_data - 1,
			  NODE_ARRAY_ITEMS + 8 * layout->deopt_shared + 8) ||
	    runtime_word_at(walk, NODE_ARRAY_LENGTH) >> 32 <= layout->deopt_inlinings)
		return 0;

	__u64 serial = runtime_word_at(walk, NODE_ARRAY_ITEMS + 8 * layout->deopt_serial) >> 32;
	__u64 shared = runtime_word_at(walk, NODE_ARRAY_ITEMS + 8 * layout->deopt_shared);
	__u64 key = hash_mix(hash_mix(walk->thread.process, serial ^ shared << 16),
			     at->start ^ at->code << 16);
	__u32 id = runtime_recall(walk, key);

	if (id && !function)
		return id;
	if (layout->shared_wrapper_type)
		shared = node_field(walk, shared, NODE_WRAPPER_SHARED);
	if (function && node_shared_of(walk, function) != shared)
		return 0;
	if (id || node_read_shared(walk, shared) != NODE_IN_SCRIPT)
		return id;
	walk->code.parts[RUNTIME_LINES] = at->code - 1;
	walk->code.first_line = serial | NODE_IS_OPTIMISED;
	return node_announce(walk, key, shared);
}

/*
 * The id of the regular expression whose code was just found. `regexp` is what that was called
 * with. 0 if the code is not its own, as after a collection.
 */
RUNTIME_FUNCTION __u32 node_identify_pattern(struct runtime_walk *walk, __u64 regexp)
{
	if (!walk || walk->is_late)
		return 0;

	const struct node_layout *layout = node_layout_of(&walk->layout);
	__u64 code = node_cursors_of(walk)->code;
	__u64 data =
		layout->major_version < 13 ? node_field(walk, regexp, NODE_REGEXP_DATA) : regexp;

	if (!node_is_pointer(data) || !runtime_read(walk, data - 1, layout->pattern_code + 16))
		return 0;

	__u64 source = runtime_word_at(walk, layout->pattern_source);
	__u64 narrow = runtime_word_at(walk, layout->pattern_code);
	__u64 wide = runtime_word_at(walk, layout->pattern_code + 8);

	if (layout->major_version == 12) {
		narrow = node_field(walk, narrow, NODE_WRAPPER_CODE);
		wide = node_field(walk, wide, NODE_WRAPPER_CODE);
	}
	if (code != narrow && code != wide)
		return 0;

	__u64 key = hash_mix(hash_mix(walk->thread.process, code ^ source << 16),
			     node_field(walk, source, NODE_STRING_HASH));
	__u32 id = runtime_recall(walk, key);

	if (id)
		return id;
	walk->code = (struct runtime_code){ .first_line = NODE_IS_PATTERN };
	node_add_text(walk, RUNTIME_NAME, source);
	return runtime_announce(walk, key, 0);
}

enum node_code {
	NODE_NO_CODE,
	NODE_OTHER_CODE, /* such as a regular expression's */
	NODE_JAVASCRIPT,
};

/* Whether instructions start at `start` and reach `address`. If so, sets the cursors to them. */
RUNTIME_FUNCTION int node_read_code(struct runtime_walk *walk, __u64 start, __u64 address)
{
	if (!walk)
		return NODE_NO_CODE;

	const struct node_layout *layout = node_layout_of(&walk->layout);
	struct node_cursors *at = node_cursors_of(walk);
	__u64 code = start - layout->header_size + 1;

	if (layout->code_start)
		code = node_field(walk, code, NODE_HEADER_CODE);
	if (node_read_object(walk, code, NODE_CODE_ALIGNMENT) != layout->code_type ||
	    (layout->code_start && runtime_word_at(walk, layout->code_start) != start) ||
	    address - start >= runtime_int_at(walk, layout->code_size))
		return NODE_NO_CODE;

	__u32 kind = runtime_int_at(walk, layout->code_flags) & NODE_CODE_KIND_MASK;

	at->start = start;
	at->code = code;
	at->code_data = runtime_word_at(walk, layout->code_data);
	at->is_optimised = kind > layout->baseline_kind;
	return kind < layout->baseline_kind ? NODE_OTHER_CODE : NODE_JAVASCRIPT;
}

/* Looks for the header of the code at `address` in one block. A header starts with two pointers. */
RUNTIME_FUNCTION int node_search_block(struct runtime_walk *walk, __u64 block, __u64 address)
{
	if (!walk)
		return NODE_NO_CODE;

	const __u64 *words = walk->windows[RUNTIME_FOR_CODE].words;
	__u64 header_size = node_layout_of(&walk->layout)->header_size;
	__u64 first = -header_size % NODE_CODE_ALIGNMENT;

	for (long i = RUNTIME_WINDOW_BYTES / NODE_CODE_ALIGNMENT - 1; i >= 0; i--) {
		__u64 place = first + i * NODE_CODE_ALIGNMENT;
		__u64 map = words[place % RUNTIME_WINDOW_BYTES / 8];
		__u64 next = words[(place + 8) % RUNTIME_WINDOW_BYTES / 8];

		if (!node_is_pointer(map) || !node_is_pointer(next) || block + place > address)
			continue;
		/* Instructions may look like pointers too, but seldom lead to memory. */
		if (!runtime_guess_word(walk, map - 1))
			continue;

		enum node_code found = node_read_code(walk, block + place + header_size, address);

		if (found)
			return found;
	}
	return NODE_NO_CODE;
}

/*
 * Finds the compiled code at an address. The frame's function cannot tell: it has only its newest
 * code, and never that which a running loop has jumped into.
 */
RUNTIME_FUNCTION int node_find_code(struct runtime_walk *walk, __u64 address)
{
	struct node_memory *memory = walk ? node_memory_of(walk) : 0;

	if (!memory)
		return NODE_NO_CODE;

	/* One entry serves much of a large function, and the other tells small neighbours apart. */
	__u32 *starts = memory->starts;
	__u32 *coarse = &starts[hash_mix(walk->thread.process, ~address / NODE_START_GRANULE) %
				NODE_KEPT_STARTS];
	__u32 *fine = &starts[hash_mix(walk->thread.process, address / NODE_CODE_ALIGNMENT) %
			      NODE_KEPT_STARTS];
	__u32 distance = address - *coarse;

	if ((__u32)(address - *fine) < distance)
		distance = address - *fine;

	enum node_code found = distance < NODE_CHUNK_BYTES ?
				       node_read_code(walk, address - distance, address) :
				       NODE_NO_CODE;
	__u64 block = address & -(__u64)RUNTIME_WINDOW_BYTES;

	if (found)
		return found;
	runtime_forgive_guesses(walk);
	for (long i = 0; i < NODE_CHUNK_BYTES / RUNTIME_WINDOW_BYTES; i++) {
		if (!runtime_read_window(walk, &walk->windows[RUNTIME_FOR_CODE], block,
					 RUNTIME_WINDOW_BYTES)) {
			/* The first block has code that has run, so it is mapped. */
			walk->has_failed_read |= i == 0;
			break;
		}
		found = node_search_block(walk, block, address);
		if (found || block % NODE_CHUNK_BYTES == 0)
			break;
		block -= RUNTIME_WINDOW_BYTES;
	}
	if (found) {
		runtime_forgive_guesses(walk);
		*coarse = *fine = node_cursors_of(walk)->start;
	}
	return found;
}
