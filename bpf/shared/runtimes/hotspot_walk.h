/*
 * Walks HotSpot's frames, which are on the native stack. It needs no state of the thread: the pc
 * says what a frame is.
 *
 * The interpreter's frames are chained by the frame pointer, and hold their Method and bytecode
 * pointer. Any other pc is in a blob of the code cache. A compiled method's blob gives the size of
 * its frame, at the top of which are the return address and the caller's frame pointer. The chain
 * ends at a stub by which native code has called Java.
 *
 * The VM only walks stacks that are stopped at a call, but a sample can fall anywhere. The
 * instructions at the pc, and the interpreter's registers, tell whether a frame is half made or
 * half gone. Stubs do not describe their frames. Theirs end at the nearest return address whose
 * call leads to them.
 */
#pragma once

#include "shared/runtimes/hotspot_continuation.h"

/* In words: how far a return address is looked for, and how far any call will do for it. */
#define HOTSPOT_SEARCHED_WORDS 96
#define HOTSPOT_PUSHED_WORDS 5

/* Few compiled frames are smaller, so neighbours seldom share a place among those that stand. */
#define HOTSPOT_USUAL_FRAME_BYTES 32

/* The names of the stubs for foreign functions' calls of Java start with this, in either case. */
#define HOTSPOT_UPCALL 0x6c6c61637075 /* "upcall" */

/* For the instructions that make or unmake an interpreted frame. RUNTIME_DONE at any other. */
RUNTIME_FUNCTION int hotspot_step_between_frames(struct runtime_walk *walk)
{
	if (!walk)
		return RUNTIME_FAILS;

	__u64 sp = walk->stack.stack_pointer, fp = walk->stack.frame_pointer;
	__u64 rbx = hotspot_register(walk, HOTSPOT_RBX), r13 = hotspot_register(walk, HOTSPOT_R13);
	__u64 top = hotspot_stack_word(walk, sp), callers_stack = r13, return_address;
	bool has_callers_stack = hotspot_is_on_stack(walk, r13);

	if (hotspot_is_on_stack(walk, rbx)) {
		if ((__u16)runtime_read_word(walk, walk->stack.pc) == HOTSPOT_POP_R13)
			r13 = top;
		if (hotspot_is_code(walk, r13))
			return runtime_return(walk, r13, rbx, fp);
	}
	if (fp - sp < HOTSPOT_FIXED_FRAME && (!has_callers_stack || r13 > fp)) {
		if (fp != sp)
			callers_stack = hotspot_stack_word(walk, fp - HOTSPOT_CALLERS_STACK);
		return_address = hotspot_stack_word(walk, fp + 8);
		fp = hotspot_stack_word(walk, fp);
	} else {
		return_address =
			hotspot_is_code(walk, top) ? top : hotspot_register(walk, HOTSPOT_RAX);
		if (!has_callers_stack || !hotspot_is_code(walk, return_address))
			return RUNTIME_DONE;
	}
	if (hotspot_identify_method(walk, rbx))
		runtime_push_in_place(walk, hotspot_cursors_of(walk)->id, 0);
	else
		runtime_forgive_guesses(walk);
	return runtime_return(walk, return_address, callers_stack, fp);
}

RUNTIME_FUNCTION int hotspot_step_interpreted(struct runtime_walk *walk)
{
	if (!walk)
		return RUNTIME_FAILS;

	__u64 fp = walk->stack.frame_pointer;
	int step = walk->stack.pc_is_exact ? hotspot_step_between_frames(walk) : RUNTIME_DONE;

	if (step != RUNTIME_DONE)
		return step;
	if (!hotspot_is_on_stack(walk, fp) || !hotspot_push_interpreted(walk, fp))
		return RUNTIME_FAILS;

	/* A compiled caller's frame has been lengthened, for the arguments and the locals. */
	__u64 callers_stack = hotspot_stack_word(walk, fp - HOTSPOT_CALLERS_STACK);

	if (callers_stack - fp - 1 >= HOTSPOT_MOST_FRAME_BYTES ||
	    hotspot_leave(walk, fp + 16) == RUNTIME_FAILS)
		return RUNTIME_FAILS;
	walk->stack.stack_pointer = callers_stack;
	return RUNTIME_GOES_ON;
}

/* Whether a word of the stack is a return address from the present blob. */
RUNTIME_FUNCTION int hotspot_returns_from_blob(struct runtime_walk *walk, __u64 word,
					       __u64 blob_size, __u64 any_call_will_do)
{
	if (!walk || !hotspot_is_code(walk, word))
		return false;

	__u64 called = hotspot_called_from(walk, word);

	return called - hotspot_cursors_of(walk)->blob < blob_size ||
	       (any_call_will_do && (called || hotspot_is_interpreter(walk, word)));
}

/*
 * The nearest end of a frame of the present blob, from `end` up; else 0. In the first `pushed`
 * words, the return address of any call will do.
 */
RUNTIME_FUNCTION __u64 hotspot_search_frame_end(struct runtime_walk *walk, __u64 end,
						__u64 blob_size, __u64 pushed)
{
	for (__u64 i = 0; walk && i < HOTSPOT_SEARCHED_WORDS; i++, end += 8) {
		if (hotspot_returns_from_blob(walk, hotspot_stack_word(walk, end - 8), blob_size,
					      i < pushed))
			return end;
	}
	return 0;
}

/*
 * For the instructions that make or unmake a compiled frame, the first of which are before
 * `complete`. RUNTIME_DONE at any other.
 */
RUNTIME_FUNCTION int hotspot_step_half_frame(struct runtime_walk *walk, __u64 complete,
					     __u64 frame_bytes)
{
	if (!walk)
		return RUNTIME_FAILS;

	__u64 pc = walk->stack.pc, sp = walk->stack.stack_pointer;
	__u64 code = runtime_read_word(walk, pc), before = runtime_read_word(walk, pc - 8);

	if (!frame_bytes)
		return hotspot_leave_frameless(walk, sp + 8);
	if (pc < complete) {
		if (hotspot_saves_frame_pointer(code))
			return hotspot_leave_frameless(walk, sp + frame_bytes);
		if (hotspot_has_made_frame(walk, pc))
			return hotspot_leave(walk, sp + frame_bytes);
		if (before >> 56 == HOTSPOT_PUSH_RBP || before >> 32 == HOTSPOT_ENTER ||
		    !hotspot_is_code(walk, hotspot_stack_word(walk, sp)))
			return hotspot_leave(walk, sp + 16);
		return hotspot_leave_frameless(walk, sp + 8);
	}
	if ((__u8)code == HOTSPOT_POP_RBP)
		return hotspot_leave(walk, sp + 16);
	/* An exception leaves by a jump. */
	if (hotspot_returns_at_once(walk, pc, code) ||
	    (before >> 56 == HOTSPOT_POP_RBP &&
	     ((__u8)code == HOTSPOT_JUMP || (__u8)code == HOTSPOT_POP_RDX) &&
	     hotspot_is_code(walk, hotspot_stack_word(walk, sp))))
		return hotspot_leave_frameless(walk, sp + 8);
	return RUNTIME_DONE;
}

/* A copy of a stack may have outlived its code. Other code seldom has a call at the same place. */
RUNTIME_INLINE bool hotspot_has_replaced_caller(struct runtime_walk *walk)
{
	return walk->is_late && walk->phase == HOTSPOT_UNDER_METHOD &&
	       !hotspot_called_from(walk, walk->stack.pc);
}

RUNTIME_FUNCTION int hotspot_step_compiled(struct runtime_walk *walk)
{
	if (!walk)
		return RUNTIME_FAILS;

	const struct hotspot_layout *layout = hotspot_layout_of(&walk->layout);
	const struct hotspot_cursors *at = hotspot_cursors_of(walk);
	__u64 pc = walk->stack.pc, sp = walk->stack.stack_pointer, blob = at->blob;
	__u64 frame_bytes = 8ULL * hotspot_blob_int(walk, layout->frame_size);
	__u64 blob_size = hotspot_blob_int(walk, layout->blob_size);

	if (!walk->stack.pc_is_exact && hotspot_enters_continuation(walk))
		return hotspot_leave(walk, sp + frame_bytes);

	__u32 id = hotspot_identify_blob(walk);

	if (hotspot_is_deoptimised(walk)) {
		pc = hotspot_original_pc(walk) - 1;
	} else if (walk->stack.pc_is_exact) {
		__u64 complete = hotspot_blob_address(walk, layout->code_start) +
				 (__s16)hotspot_blob_int(walk, layout->frame_complete);

		/* A method calls the interpreter through a stub at its own end. */
		if (pc - blob >= hotspot_blob_int(walk, layout->stubs) &&
		    hotspot_stack_word(walk, sp) - blob < blob_size)
			return hotspot_leave_frameless(walk, sp + 8);

		int step = hotspot_step_half_frame(walk, complete, frame_bytes);

		if (step != RUNTIME_DONE) {
			runtime_push_in_place(walk, id,
					      pc < complete ? 0 : RUNTIME_POSITION_UNKNOWN);
			return step;
		}
	} else if (hotspot_has_replaced_caller(walk)) {
		return RUNTIME_FAILS;
	} else {
		pc--;
	}
	runtime_push_in_place(walk, id,
			      pc - blob < blob_size ? pc - blob : RUNTIME_POSITION_UNKNOWN);

	/* Near the top, a method may have pushed a few words. Its frame itself is aligned. */
	__u64 end = (sp + frame_bytes + 8) & ~15ULL;

	if (!hotspot_is_code(walk, hotspot_stack_word(walk, end - 8))) {
		if (walk->phase == HOTSPOT_UNDER_METHOD)
			return RUNTIME_FAILS;
		end = at->other_stack_pointer ?
			      at->other_stack_pointer + frame_bytes :
			      hotspot_search_frame_end(walk, end, blob_size, HOTSPOT_PUSHED_WORDS);
	}
	return hotspot_leave(walk, end);
}

/* Hands the stack back to the native code that has called Java. */
RUNTIME_INLINE enum runtime_step hotspot_leave_java(struct runtime_walk *walk)
{
	/* The VM has started, so its code cache is as it will stay. */
	hotspot_code_cache_of(walk)->seal = hotspot_seal(walk);
	return hotspot_leave(walk, walk->stack.frame_pointer + 16) == RUNTIME_FAILS ?
		       RUNTIME_FAILS :
		       RUNTIME_DONE;
}

/* For a pc in a stub that gives the size of its frame. RUNTIME_DONE if that is no help. */
RUNTIME_FUNCTION int hotspot_step_sized_stub(struct runtime_walk *walk, __u64 start,
					     __u64 frame_bytes)
{
	if (!walk)
		return RUNTIME_FAILS;

	__u64 pc = walk->stack.pc, rdx = hotspot_register(walk, HOTSPOT_RDX);
	bool is_of_c2 = hotspot_makes_frame(runtime_read_word(walk, start));
	int step = is_of_c2 ? hotspot_step_half_frame(walk, start + HOTSPOT_STUB_PROLOGUE_BYTES,
						      frame_bytes) :
			      RUNTIME_DONE;

	if (step != RUNTIME_DONE)
		return step;
	if (hotspot_is_code(walk, rdx) && ((__u8)runtime_read_word(walk, pc) == HOTSPOT_PUSH_RDX ||
					   hotspot_has_popped_return(walk, pc)))
		return runtime_return(walk, rdx, walk->stack.stack_pointer,
				      walk->stack.frame_pointer);
	if (!is_of_c2)
		return RUNTIME_DONE;
	return hotspot_leave(walk, (walk->stack.stack_pointer + frame_bytes + 8) & ~15ULL);
}

/* Whether a frame that native code has called ends at `end`. */
RUNTIME_FUNCTION int hotspot_returns_to_vm(struct runtime_walk *walk, __u64 end)
{
	if (!walk || end % 16)
		return false;

	__u64 word = hotspot_stack_word(walk, end - 8);

	return !hotspot_is_code(walk, word) && hotspot_called_from(walk, word);
}

/* The VM's own code calls a few stubs, as to copy an array. One that pushes starts with rbp. */
RUNTIME_FUNCTION int hotspot_leave_for_vm(struct runtime_walk *walk)
{
	if (!walk)
		return RUNTIME_FAILS;

	__u64 sp = walk->stack.stack_pointer, end = walk->stack.frame_pointer + 16;

	if (hotspot_returns_to_vm(walk, sp + 8)) {
		hotspot_leave_frameless(walk, sp + 8);
		return RUNTIME_DONE;
	}
	if (hotspot_returns_to_vm(walk, sp + 16))
		end = sp + 16;
	for (__u64 i = 0; i < HOTSPOT_PUSHED_WORDS; i++, end = sp + 16 + 8 * i) {
		if (end - sp < 8 * HOTSPOT_SEARCHED_WORDS && hotspot_returns_to_vm(walk, end))
			return hotspot_leave(walk, end) == RUNTIME_FAILS ? RUNTIME_FAILS :
									   RUNTIME_DONE;
	}
	return RUNTIME_FAILS;
}

/*
 * C1's stubs for exceptions return to the handler, which follows no call, so no search finds it.
 * RUNTIME_DONE for any other stub.
 */
RUNTIME_FUNCTION int hotspot_leave_for_handler(struct runtime_walk *walk, __u64 start,
					       __u64 frame_bytes)
{
	if (!walk || !frame_bytes || !walk->stack.pc_is_exact ||
	    (__u32)runtime_read_word(walk, start) != HOTSPOT_ENTER)
		return RUNTIME_DONE;

	__u64 sp = walk->stack.stack_pointer, fp = walk->stack.frame_pointer;

	if ((__u8)runtime_read_word(walk, walk->stack.pc) == HOTSPOT_RETURN)
		return hotspot_is_code(walk, hotspot_stack_word(walk, sp)) ?
			       hotspot_leave_frameless(walk, sp + 8) :
			       RUNTIME_DONE;
	return fp - sp < frame_bytes && hotspot_is_code(walk, hotspot_stack_word(walk, fp + 8)) ?
		       hotspot_leave(walk, fp + 16) :
		       RUNTIME_DONE;
}

/* How many words at the top of a stub's stack cannot be left over from earlier calls. */
RUNTIME_FUNCTION __u64 hotspot_count_pushed(struct runtime_walk *walk, __u64 start,
					    __u64 frame_bytes)
{
	if (!walk || !frame_bytes)
		return HOTSPOT_PUSHED_WORDS;
	if (frame_bytes <= 16 || walk->stack.pc - start < 8)
		return 2;
	return (__u8)runtime_read_word(walk, walk->stack.pc) == HOTSPOT_RETURN;
}

RUNTIME_FUNCTION int hotspot_step_stub(struct runtime_walk *walk)
{
	if (!walk)
		return RUNTIME_FAILS;

	const struct hotspot_layout *layout = hotspot_layout_of(&walk->layout);
	__u64 sp = walk->stack.stack_pointer, fp = walk->stack.frame_pointer;
	__u64 end = sp + 8ULL * (__s32)hotspot_blob_int(walk, layout->frame_size);
	__u64 start = hotspot_blob_address(walk, layout->code_start);
	__u64 blob_size = hotspot_blob_int(walk, layout->blob_size);
	__u64 name = runtime_read_word(walk, hotspot_blob_word(walk, layout->blob_name));
	__u64 r13 = hotspot_register(walk, HOTSPOT_R13), rax = hotspot_register(walk, HOTSPOT_RAX);

	if (((name & 0xffffffffffff) | 0x20) == HOTSPOT_UPCALL && !walk->stack.pc_is_exact)
		return hotspot_leave_java(walk);
	if (!walk->stack.pc_is_exact &&
	    hotspot_is_return_barrier(runtime_read_word(walk, walk->stack.pc)))
		return hotspot_find_chunks(walk);
	if (walk->phase == HOTSPOT_UNDER_METHOD)
		return RUNTIME_FAILS;
	walk->phase = HOTSPOT_UNDER_STUB;
	runtime_push_in_place(walk, hotspot_identify_blob(walk), 0);
	if (!hotspot_is_on_stack(walk, end))
		end = sp;
	if (end != sp && (!walk->stack.pc_is_exact || (end == fp + 16 && end - sp > 16)) &&
	    hotspot_is_code(walk, hotspot_stack_word(walk, end - 8)))
		return hotspot_leave(walk, end);
	if (end != sp && walk->stack.pc_is_exact) {
		int step = hotspot_step_sized_stub(walk, start, end - sp);

		if (step != RUNTIME_DONE)
			return step;
	}
	if (hotspot_is_on_stack(walk, fp) &&
	    hotspot_returns_from_blob(walk, hotspot_stack_word(walk, fp + 8), blob_size, false))
		return hotspot_leave(walk, fp + 16);

	/* An adapter between compiled and interpreted code moves the return address. */
	if (hotspot_is_on_stack(walk, r13)) {
		hotspot_cursors_of(walk)->other_stack_pointer = r13;
		if (!hotspot_is_code(walk, hotspot_stack_word(walk, sp)) &&
		    hotspot_returns_from_blob(walk, rax, blob_size, true))
			return runtime_return(walk, rax, r13, fp);
	}

	__u64 found = hotspot_search_frame_end(walk, sp + 8, blob_size,
					       hotspot_count_pushed(walk, start, end - sp));

	if (found)
		return hotspot_leave_frameless(walk, found);

	int step = hotspot_leave_for_handler(walk, start, end - sp);

	return step == RUNTIME_DONE ? hotspot_leave_for_vm(walk) : step;
}

/* The key of a method's caller, for runtime_standing.h; 0 for any other frame. */
RUNTIME_INLINE __u64 hotspot_frame_key(struct runtime_walk *walk, bool is_interpreted)
{
	__u64 fp = walk->stack.frame_pointer;

	if (!walk->now_ns || walk->phase != HOTSPOT_UNDER_METHOD)
		return 0;
	if (!is_interpreted)
		return runtime_standing_key(walk, walk->stack.stack_pointer, walk->stack.pc);
	if (!hotspot_is_on_stack(walk, fp) ||
	    !runtime_hold_stack(walk, fp - HOTSPOT_FIXED_FRAME, fp + 16))
		return 0;
	return hash_mix(
		runtime_standing_key(walk, fp, runtime_stack_word(walk, fp - HOTSPOT_METHOD)),
		runtime_stack_word(walk, fp - HOTSPOT_BYTECODE) ^
			runtime_stack_word(walk, fp - HOTSPOT_MIRROR) << 16);
}

/* Moves on from a frame that stands. A compiled one is `bytes` long. */
RUNTIME_INLINE enum runtime_step hotspot_leave_standing(struct runtime_walk *walk,
							bool is_interpreted, __u64 bytes)
{
	__u64 end = walk->stack.stack_pointer + bytes, callers_stack = end;

	if (is_interpreted) {
		__u64 fp = walk->stack.frame_pointer;

		end = fp + 16;
		callers_stack = runtime_stack_word(walk, fp - HOTSPOT_CALLERS_STACK);
		if (callers_stack - fp - 1 >= HOTSPOT_MOST_FRAME_BYTES)
			return RUNTIME_FAILS;
	} else if (!runtime_hold_stack(walk, end - 16, end)) {
		return RUNTIME_FAILS;
	}
	return runtime_return(walk, runtime_stack_word(walk, end - 8), callers_stack,
			      runtime_stack_word(walk, end - 16));
}

RUNTIME_INLINE int hotspot_step_frame(struct runtime_walk *walk)
{
	struct hotspot_memory *memory = hotspot_memory_of(walk);

	if (!memory)
		return RUNTIME_FAILS;

	bool is_interpreted = hotspot_is_interpreter(walk, walk->stack.pc);
	__u64 key = hotspot_frame_key(walk, is_interpreted);
	__u32 sp = walk->stack.stack_pointer, depth = walk->depth;
	__u64 place = is_interpreted ? (__u32)walk->stack.frame_pointer / HOTSPOT_FIXED_FRAME :
				       sp / HOTSPOT_USUAL_FRAME_BYTES;
	struct runtime_standing_frame *standing =
		&memory->standing[place % RUNTIME_STANDING_FRAMES];
	int step;

	if (runtime_push_standing(walk, standing, key))
		return hotspot_leave_standing(walk, is_interpreted, standing->bytes);
	if (is_interpreted)
		step = hotspot_step_interpreted(walk);
	else if (!hotspot_find_blob(walk, runtime_address(walk)))
		return RUNTIME_FAILS;
	else if (hotspot_blob_is_method(walk))
		step = hotspot_step_compiled(walk);
	else
		return hotspot_step_stub(walk);
	if (step == RUNTIME_GOES_ON)
		runtime_keep_standing(walk, standing, key, depth, walk->stack.stack_pointer - sp);
	walk->phase = walk->depth ? HOTSPOT_UNDER_METHOD : HOTSPOT_UNDER_STUB;
	return step;
}

/* Inline, since Linux 6.1 allows calls to be only eight deep. */
RUNTIME_INLINE int hotspot_step(struct runtime_walk *walk)
{
	const struct hotspot_code_cache *cache = hotspot_code_cache_of(walk);
	struct hotspot_cursors *at = hotspot_cursors_of(walk);

	if (walk->phase == HOTSPOT_STARTS) {
		runtime_windows_clear(walk);
		runtime_notes_clear(walk);
		at->method = at->other_stack_pointer = 0;
		walk->phase = HOTSPOT_AT_TOP;
		if (cache->seal != hotspot_seal(walk) && !hotspot_find_code_cache(walk))
			return RUNTIME_FAILS;
		return hotspot_is_code(walk, walk->stack.pc) ? RUNTIME_GOES_ON : RUNTIME_DONE;
	}
	if (walk->phase == HOTSPOT_AT_CHUNK)
		return hotspot_enter_chunk(walk);
	if (walk->phase == HOTSPOT_IN_CHUNK)
		return hotspot_step_frozen(walk);
	if (walk->stack.pc == cache->call_stub_return)
		return hotspot_leave_java(walk);
	return hotspot_step_frame(walk);
}
