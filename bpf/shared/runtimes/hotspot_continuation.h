/*
 * The frames of a virtual thread that are in the heap.
 *
 * When a virtual thread yields, its frames are frozen: copied to a list of StackChunk objects. When
 * it runs again only the innermost are thawed, and the last of those returns to a barrier, which
 * thaws more. Above that on the stack is the frame by which the carrier thread entered the
 * continuation, which leads to the chunks. The walk goes through them and then on with the carrier.
 *
 * The VM's tables do not give the fields of Java objects. Those depend on the sizes of headers and
 * references, so each usual layout is tried, until a chunk points back at its continuation.
 */
#pragma once

#include "shared/runtimes/hotspot_stack.h"

/*
 * The frame of Continuation.enterSpecial(), and where its ContinuationEntry has the continuation.
 */
#define HOTSPOT_ENTRY_FRAME_BYTES 80
#define HOTSPOT_ENTRY_CONTINUATION 16
#define HOTSPOT_ENTRY_NAME 0x6570537265746e65 /* "enterSpe" */
/* Between it and the barrier are the arguments of the last frame that was thawed. */
#define HOTSPOT_MOST_ARGUMENT_BYTES 256

enum hotspot_object_layout {
	HOTSPOT_NARROW_REFERENCES,
	HOTSPOT_WIDE_REFERENCES,
	HOTSPOT_COMPACT_HEADERS,
	HOTSPOT_OBJECT_LAYOUTS,
};

struct hotspot_chunk_fields {
	__u64 tail; /* of a Continuation */
	__u64 size, top, bottom, parent, continuation, stack;
};

RUNTIME_INLINE struct hotspot_chunk_fields hotspot_chunk_fields_of(struct runtime_walk *walk)
{
	__u64 is_wide = hotspot_cursors_of(walk)->object_layout == HOTSPOT_WIDE_REFERENCES;
	__u64 saved = hotspot_cursors_of(walk)->object_layout == HOTSPOT_COMPACT_HEADERS ? 4 : 0;

	return (struct hotspot_chunk_fields){ .tail = 32 + 16 * is_wide - saved,
					      .size = 12 + saved,
					      .top = 24 - saved,
					      .bottom = 28 - saved,
					      .parent = 40 - saved,
					      .continuation = 44 + 4 * is_wide - saved,
					      .stack = 48 + 8 * is_wide };
}

/* Its address is a guess for as long as the layout of objects is. */
RUNTIME_FUNCTION __u64 hotspot_read_reference(struct runtime_walk *walk, __u64 address)
{
	if (!walk)
		return 0;

	const struct hotspot_layout *layout = hotspot_layout_of(&walk->layout);
	__u64 root = walk->thread.runtime.root, word = runtime_guess_word(walk, address);

	if (hotspot_cursors_of(walk)->object_layout == HOTSPOT_WIDE_REFERENCES)
		return word;
	if (!(__u32)word)
		return 0;
	return runtime_read_word(walk, root + layout->heap_base) +
	       ((__u64)(__u32)word << runtime_read_word(walk, root + layout->heap_shift) % 8);
}

/*
 * Whether the present blob is that of enterSpecial(). Its frame is always left out, since a walk
 * that comes from the chunks has no pc in it.
 */
RUNTIME_FUNCTION int hotspot_enters_continuation(struct runtime_walk *walk)
{
	if (!walk)
		return false;

	const struct hotspot_layout *layout = hotspot_layout_of(&walk->layout);

	/* A native method's frame has no place for its original pc. */
	if (layout->version < HOTSPOT_VIRTUAL_THREADS ||
	    hotspot_blob_int(walk, layout->frame_size) != HOTSPOT_ENTRY_FRAME_BYTES / 8 ||
	    hotspot_blob_int(walk, layout->original_pc))
		return false;

	__u64 method = hotspot_blob_word(walk, layout->method);
	__u64 const_method = runtime_read_word(walk, method + layout->const_method);
	__u64 pool = runtime_read_word(walk, const_method + layout->pool);
	__u16 index = runtime_read_word(walk, const_method + layout->name_index);
	__u64 name = runtime_read_word(walk, pool + layout->pool_bytes + 8UL * index);

	return runtime_read_word(walk, name + layout->symbol_text) == HOTSPOT_ENTRY_NAME;
}

/* Sets the cursors, if the entry's frame ends at `end`. */
RUNTIME_FUNCTION int hotspot_try_entry(struct runtime_walk *walk, __u64 end)
{
	if (!walk || !hotspot_is_code(walk, hotspot_stack_word(walk, end - 8)))
		return false;

	struct hotspot_cursors *at = hotspot_cursors_of(walk);
	__u64 continuation = hotspot_stack_word(walk, end - HOTSPOT_ENTRY_FRAME_BYTES +
							      HOTSPOT_ENTRY_CONTINUATION);

	at->entry_end = end;
	for (__u32 i = 0; continuation && i < HOTSPOT_OBJECT_LAYOUTS; i++) {
		at->object_layout = i;

		struct hotspot_chunk_fields fields = hotspot_chunk_fields_of(walk);

		at->next_chunk = hotspot_read_reference(walk, continuation + fields.tail);
		if (hotspot_read_reference(walk, at->next_chunk + fields.continuation) ==
		    continuation)
			return true;
	}
	return false;
}

/* For a frame that returns to the barrier. */
RUNTIME_FUNCTION int hotspot_find_chunks(struct runtime_walk *walk)
{
	/* The chunks change at each yield. */
	if (!walk || walk->is_late)
		return RUNTIME_FAILS;

	__u64 least = (walk->stack.stack_pointer + HOTSPOT_ENTRY_FRAME_BYTES + 8) & ~15ULL;

	for (__u64 more = 0; more <= HOTSPOT_MOST_ARGUMENT_BYTES; more += 16) {
		if (hotspot_try_entry(walk, least + more)) {
			walk->phase = HOTSPOT_AT_CHUNK;
			return RUNTIME_GOES_ON;
		}
	}
	return RUNTIME_FAILS;
}

/*
 * In a chunk, `frame_pointer` holds the end of the callee's frame. That is below the stack pointer
 * if the frame has been lengthened for an interpreted callee.
 */
RUNTIME_INLINE enum runtime_step hotspot_move_in_chunk(struct runtime_walk *walk, __u64 callees_end,
						       __u64 stack_pointer)
{
	return runtime_return(walk, hotspot_stack_word(walk, callees_end - 8), stack_pointer,
			      callees_end);
}

RUNTIME_FUNCTION int hotspot_enter_chunk(struct runtime_walk *walk)
{
	if (!walk)
		return RUNTIME_FAILS;

	struct hotspot_cursors *at = hotspot_cursors_of(walk);
	struct hotspot_chunk_fields fields = hotspot_chunk_fields_of(walk);
	__u64 chunk = at->next_chunk;

	if (!chunk) {
		walk->phase = HOTSPOT_UNDER_METHOD;
		walk->stack.stack_pointer = at->entry_end - HOTSPOT_ENTRY_FRAME_BYTES;
		return hotspot_leave(walk, at->entry_end);
	}
	if (!runtime_read(walk, chunk, fields.stack))
		return RUNTIME_FAILS;

	/* In words. Below the bottom there is only room for the last frame's arguments. */
	__u64 size = runtime_int_at(walk, fields.size), top = runtime_int_at(walk, fields.top);
	__u64 bottom = runtime_int_at(walk, fields.bottom), stack = chunk + fields.stack;

	if (top > bottom || bottom > size || 2 * bottom < size)
		return RUNTIME_FAILS;
	at->next_chunk = hotspot_read_reference(walk, chunk + fields.parent);
	at->chunk_end = stack + 8 * bottom;
	if (top == bottom)
		return RUNTIME_GOES_ON;
	walk->phase = HOTSPOT_IN_CHUNK;
	return hotspot_move_in_chunk(walk, stack + 8 * top, stack + 8 * top);
}

/* What would be an address in the stack is a count of words from `base`. */
RUNTIME_INLINE __u64 hotspot_relative(struct runtime_walk *walk, __u64 base, __u64 below)
{
	return base + 8 * hotspot_stack_word(walk, base - below);
}

RUNTIME_FUNCTION int hotspot_step_frozen(struct runtime_walk *walk)
{
	if (!walk)
		return RUNTIME_FAILS;

	const struct hotspot_layout *layout = hotspot_layout_of(&walk->layout);
	const struct hotspot_cursors *at = hotspot_cursors_of(walk);
	__u64 pc = walk->stack.pc, end, callers_stack;

	if (hotspot_is_interpreter(walk, pc)) {
		__u64 fp = hotspot_relative(walk, walk->stack.frame_pointer - 16, 0);

		if (!hotspot_is_on_stack(walk, fp) || !hotspot_push_interpreted(walk, fp))
			return RUNTIME_FAILS;
		end = fp + 16;
		callers_stack = hotspot_relative(walk, fp, HOTSPOT_CALLERS_STACK);
		if (hotspot_relative(walk, fp, HOTSPOT_LOCALS) + 8 >= at->chunk_end)
			walk->phase = HOTSPOT_AT_CHUNK;
	} else {
		if (!hotspot_find_blob(walk, pc - 1) || !hotspot_blob_is_method(walk))
			return RUNTIME_FAILS;
		end = walk->stack.stack_pointer + 8ULL * hotspot_blob_int(walk, layout->frame_size);
		callers_stack = end;
		if (hotspot_is_deoptimised(walk))
			pc = hotspot_original_pc(walk);
		runtime_push_in_place(walk, hotspot_identify_blob(walk), pc - 1 - at->blob);
		if (end + 16 >= at->chunk_end)
			walk->phase = HOTSPOT_AT_CHUNK;
	}
	return hotspot_move_in_chunk(walk, end, callers_stack);
}
