/*
 * Walks the frames of V8's generated code, which are on the native stack.
 *
 * They all keep a frame pointer. Under it is either a small number that marks a stub's frame, or a
 * context and a closure. If the pc is in a builtin, such a frame is the interpreter's, and also has
 * the bytecode and an offset in it. Else the pc leads to baseline or optimised code.
 *
 * Only the leaf is hard. Compiled code has no frame at its very start and end, which its
 * instructions show. Most builtins have none at all, and nothing shows it. So the frame pointer
 * alone says which functions are there, and the word at the top of the stack gives the first of
 * them a position only if it is a return address in that function.
 */
#pragma once

#include "shared/location.h"
#include "shared/runtime_stack.h"
#include "shared/runtimes/node_objects.h"
#include "unwind_arch.h"

/* How far into compiled code its frame is set up, and how far before its end it is left. */
#define NODE_PROLOGUE_BYTES 128
#define NODE_EPILOGUE_BYTES 40

/* A frame is no smaller than this, so neighbours never share a place among those that stand. */
#define NODE_LEAST_FRAME_BYTES 48

/* Four bytes of x86-64, read as one number. */
#define NODE_ENTER 0xe5894855 /* push rbp; mov rbp, rsp */
#define NODE_ENTER_TOO 0xec8b4855
#define NODE_LEAVE 0x5de58b48 /* mov rsp, rbp; pop rbp */
#define NODE_LEAVE_TOO 0x5dec8948
#define NODE_RETURN 0xc3

/* In DWARF's numbers. */
enum node_register {
	NODE_CALLED_FUNCTION = 5,
	NODE_BYTECODE_OFFSET = 9,
	NODE_BYTECODE = 12,
};

/* From the frame pointer. */
enum node_slot {
	NODE_SLOT_OFFSET = -40,
	NODE_SLOT_BYTECODE = -32,
	NODE_SLOT_FUNCTION = -16,
	NODE_SLOT_CONTEXT = -8,
	NODE_SLOT_CALLER = 0,
	NODE_SLOT_RETURN = 8,
	NODE_SLOTS_END = 16,
	NODE_SLOT_REGEXP = 32, /* the last argument of a regular expression's code */
};

enum node_phase {
	NODE_STARTS,
	NODE_WALKS,
	NODE_DOUBTS_PC, /* the pc is 0, or may be a return address that is left from before */
};

/* Has the window hold the present frame's slots. */
RUNTIME_INLINE bool node_read_frame(struct runtime_walk *walk)
{
	__u64 frame = walk->stack.frame_pointer, top = walk->stack.stack_pointer;
	__u64 start = frame - top < -NODE_SLOT_OFFSET ? top : frame + NODE_SLOT_OFFSET;
	__u64 end = frame + NODE_SLOTS_END;

	return frame >= top && (frame | top) % 8 == 0 && runtime_hold_stack(walk, start, end);
}

/* 0 for a slot that has not been pushed yet. */
RUNTIME_INLINE __u64 node_slot(struct runtime_walk *walk, enum node_slot slot)
{
	__u64 address = walk->stack.frame_pointer + slot;

	return address < walk->stack.stack_pointer ? 0 : runtime_stack_word(walk, address);
}

/* The location of an address that is in a builtin; else 0. */
RUNTIME_INLINE __u64 node_builtin_at(struct runtime_walk *walk, __u64 address)
{
	const struct process_runtime *runtime = &walk->thread.runtime;
	__u64 copy = node_cursors_of(walk)->builtins_copy;
	__u64 offset = address - runtime->builtins_address;

	if (offset >= runtime->builtins_size && copy)
		offset = address - copy;
	return offset < runtime->builtins_size ? runtime->builtins_location + offset : 0;
}

/* An isolate may map the builtins again, next to its own code. The native walk tells where. */
RUNTIME_INLINE void node_start(struct runtime_walk *walk, struct node_memory *memory)
{
	const struct process_runtime *runtime = &walk->thread.runtime;
	struct node_cursors *at = node_cursors_of(walk);
	__u64 key = walk->thread.process ^ walk->thread.tid;
	struct node_thread *thread = &memory->threads[walk->thread.tid % NODE_THREADS];
	__u64 offset = walk->stack.location - runtime->builtins_location;

	if (offset < runtime->builtins_size &&
	    runtime_address(walk) - offset != runtime->builtins_address)
		*thread = (struct node_thread){ key, runtime_address(walk) - offset };
	at->builtins_copy = thread->key == key ? thread->builtins_copy : 0;
	at->jit_region = walk->stack.location && offset >= runtime->builtins_size ?
				 runtime_address(walk) >> LOCATION_OFFSET_BITS :
				 ~0U;
	at->script = 0;
	runtime_windows_clear(walk);
	runtime_notes_clear(walk);
	at->has_registers = walk->stack.known >> NODE_BYTECODE_OFFSET & 1;
	walk->phase = NODE_WALKS;
}

/* Goes on to the caller of the frame that has just been read. */
RUNTIME_INLINE enum runtime_step node_go_to_caller(struct runtime_walk *walk)
{
	return runtime_return(walk, node_slot(walk, NODE_SLOT_RETURN),
			      walk->stack.frame_pointer + NODE_SLOTS_END,
			      node_slot(walk, NODE_SLOT_CALLER));
}

/* The same for the frame that the frame pointer is at. */
RUNTIME_FUNCTION int node_leave_frame(struct runtime_walk *walk)
{
	if (!walk || !node_read_frame(walk))
		return RUNTIME_FAILS;
	walk->phase = NODE_WALKS;
	node_cursors_of(walk)->has_registers = false;
	return node_go_to_caller(walk);
}

/* The word at `address` if it is a return address; else 0. */
RUNTIME_FUNCTION __u64 node_return_address_at(struct runtime_walk *walk, __u64 address)
{
	if (!walk)
		return 0;

	__u64 word = runtime_read_word(walk, address);

	return unwind_ends_with_call(runtime_guess_word(walk, word - 8)) ? word : 0;
}

/* Goes on from code that has no frame, and has pushed `pushed` bytes. */
RUNTIME_INLINE enum runtime_step node_leave_frameless(struct runtime_walk *walk, __u64 pushed,
						      enum node_phase phase)
{
	__u64 top = walk->stack.stack_pointer + pushed;
	__u64 pc = phase == NODE_WALKS ? runtime_read_word(walk, top) :
					 node_return_address_at(walk, top);

	walk->phase = phase;
	return runtime_return(walk, pc, pc ? top + 8 : walk->stack.stack_pointer,
			      walk->stack.frame_pointer);
}

RUNTIME_INLINE bool node_enters(__u32 instructions)
{
	return instructions == NODE_ENTER || instructions == NODE_ENTER_TOO;
}

RUNTIME_INLINE enum runtime_step node_leave_leaf_builtin(struct runtime_walk *walk)
{
	__u64 code = runtime_read_word(walk, walk->stack.pc - 1);

	if (node_enters(code))
		return node_leave_frameless(walk, 8, NODE_WALKS);
	if (node_enters(code >> 8))
		return node_leave_frameless(walk, 0, NODE_WALKS);
	/* An entry from native code has just given that its own frame pointer back. */
	if ((__u16)code == (NODE_RETURN << 8 | NODE_LEAVE >> 24))
		return node_leave_frameless(walk, 0, NODE_WALKS);
	if (!node_read_frame(walk))
		return RUNTIME_FAILS;
	if (walk->stack.frame_pointer - walk->stack.stack_pointer < 8)
		return node_leave_frame(walk);
	return node_leave_frameless(walk, 0, NODE_DOUBTS_PC);
}

/* Where compiled code pushes the frame pointer; 0 if it has no such place. */
RUNTIME_FUNCTION __u64 node_find_prologue(struct runtime_walk *walk)
{
	if (!walk || !runtime_read(walk, node_cursors_of(walk)->start, NODE_PROLOGUE_BYTES))
		return 0;

	__u32 last = 0;

	for (long i = 0; i < NODE_PROLOGUE_BYTES; i++) {
		last = last >> 8 | (__u32)runtime_byte_at(walk, i) << 24;
		if (node_enters(last))
			return node_cursors_of(walk)->start + i - 3;
	}
	return 0;
}

/* Whether compiled code has left its frame. It then drops its arguments, pushes, and returns. */
RUNTIME_FUNCTION int node_is_in_epilogue(struct runtime_walk *walk)
{
	if (!walk || !runtime_read(walk, walk->stack.pc - NODE_EPILOGUE_BYTES, NODE_EPILOGUE_BYTES))
		return false;

	__u32 next = 0;

	for (long i = NODE_EPILOGUE_BYTES - 1; i >= 0; i--) {
		next = next << 8 | runtime_byte_at(walk, i);
		if (next == NODE_LEAVE || next == NODE_LEAVE_TOO)
			return true;
		if ((next & 0xfff8) == (NODE_RETURN << 8 | 0x50))
			return false;
	}
	return false;
}

enum node_framing {
	NODE_FRAMED,
	NODE_CALLED,	     /* it has pushed nothing */
	NODE_PUSHED_POINTER, /* but has not set it */
	NODE_RETURNING,
};

/* How far the compiled code that was just found has got with its frame. */
RUNTIME_INLINE enum node_framing node_framing_of(struct runtime_walk *walk)
{
	const struct node_cursors *at = node_cursors_of(walk);
	__u64 pc = walk->stack.pc;
	bool is_early = pc - at->start < NODE_PROLOGUE_BYTES;

	/* Baseline code calls a builtin for its frame, which then has no word left from before. */
	if (!at->is_optimised)
		return is_early && (walk->stack.pc_is_exact || walk->phase == NODE_DOUBTS_PC) &&
				       node_return_address_at(walk, walk->stack.stack_pointer) ?
			       NODE_CALLED :
			       NODE_FRAMED;
	if (!walk->stack.pc_is_exact)
		return NODE_FRAMED;

	__u64 prologue = is_early ? node_find_prologue(walk) : 0;

	if (pc <= prologue + 1)
		return pc <= prologue ? NODE_CALLED : NODE_PUSHED_POINTER;
	return node_is_in_epilogue(walk) ? NODE_RETURNING : NODE_FRAMED;
}

/* Pushes the frame of the compiled code that was just found. `function` is 0 if it is not known. */
RUNTIME_INLINE void node_push_compiled(struct runtime_walk *walk, __u64 function)
{
	const struct node_cursors *at = node_cursors_of(walk);
	__u64 position = runtime_address(walk) - at->start + NODE_FIRST_POSITION;
	bool needs_function = walk->is_late || walk->phase == NODE_DOUBTS_PC;
	__u32 id =
		at->is_optimised ? node_identify_optimised(walk, needs_function ? function : 0) : 0;

	if (!id)
		id = node_identify_function(walk, function, at->is_optimised ? 0 : at->code);
	if (id != RUNTIME_NO_FRAME)
		runtime_push_in_place(walk, id, position);
}

/* Inlined, as BPF allows only 8 nested calls. */
RUNTIME_INLINE enum runtime_step node_walk_compiled(struct runtime_walk *walk, __u64 function)
{
	enum node_framing framing = node_framing_of(walk);

	if (framing == NODE_RETURNING)
		function = 0;
	else if (framing != NODE_FRAMED || !function)
		function = walk->stack.registers[NODE_CALLED_FUNCTION];
	node_push_compiled(walk, function);
	node_cursors_of(walk)->was_compiled = true;
	if (framing == NODE_FRAMED)
		return node_leave_frame(walk);
	node_cursors_of(walk)->has_registers = false;
	return node_leave_frameless(walk, framing == NODE_PUSHED_POINTER ? 8 : 0,
				    framing == NODE_RETURNING ? NODE_DOUBTS_PC : NODE_WALKS);
}

/*
 * The frame has the offset of the last call. While a handler runs, a register has the present one.
 */
RUNTIME_INLINE __u64 node_bytecode_position(struct runtime_walk *walk, __u64 bytecode, __u64 saved)
{
	const __u64 *registers = walk->stack.registers;
	__u64 first = node_layout_of(&walk->layout)->bytecode_start - 1;
	__u64 offset = (saved >> 32) - first;

	if (node_cursors_of(walk)->has_registers && registers[NODE_BYTECODE] == bytecode &&
	    registers[NODE_BYTECODE_OFFSET] - first <
		    node_field(walk, bytecode, NODE_ARRAY_LENGTH) >> 32)
		offset = registers[NODE_BYTECODE_OFFSET] - first;
	return offset + NODE_FIRST_POSITION;
}

/* For a frame that has a closure, and no compiled code: the interpreter's, or a builtin's own. */
RUNTIME_INLINE enum runtime_step node_walk_interpreted(struct runtime_walk *walk, __u64 builtin)
{
	if (!node_read_frame(walk))
		return RUNTIME_FAILS;

	__u64 bytecode = node_slot(walk, NODE_SLOT_BYTECODE);
	__u64 saved = node_slot(walk, NODE_SLOT_OFFSET);

	if (!node_is_pointer(bytecode) || !node_is_integer(saved))
		bytecode = 0;

	__u32 id = node_identify_function(walk, node_slot(walk, NODE_SLOT_FUNCTION), bytecode);

	if (id != RUNTIME_NO_FRAME && (id != RUNTIME_UNNAMED || bytecode || !builtin))
		runtime_push_in_place(walk, id,
				      bytecode ? node_bytecode_position(walk, bytecode, saved) : 0);
	else if (builtin && walk->phase != NODE_DOUBTS_PC)
		runtime_push(walk, builtin);
	return node_leave_frame(walk);
}

/*
 * Pushes the frame of code that only a perf map or a jitdump file can name. That fails unless the
 * native walk has handed over near it, and so has told its id.
 */
RUNTIME_INLINE bool node_push_nameless(struct runtime_walk *walk)
{
	__u64 address = runtime_address(walk);

	if (address >> LOCATION_OFFSET_BITS != node_cursors_of(walk)->jit_region)
		return false;
	runtime_push(walk, (walk->stack.location & ~LOCATION_OFFSET_MASK) |
				   (address & LOCATION_OFFSET_MASK));
	return true;
}

/* Pushes a frame for the code that was just found, if it is a regular expression's. */
RUNTIME_INLINE bool node_push_pattern(struct runtime_walk *walk)
{
	__u32 id = node_identify_pattern(
		walk, runtime_read_word(walk, walk->stack.frame_pointer + NODE_SLOT_REGEXP));

	if (id)
		runtime_push_in_place(walk, id, 0);
	return id != 0;
}

RUNTIME_INLINE enum runtime_step node_walk_frame(struct runtime_walk *walk, bool is_first)
{
	__u64 address = runtime_address(walk), builtin = node_builtin_at(walk, address);
	bool is_doubtful = walk->phase == NODE_DOUBTS_PC;

	if (builtin && walk->stack.pc_is_exact) {
		runtime_push(walk, builtin);
		return node_leave_leaf_builtin(walk);
	}
	/* Native code need not keep a frame pointer. */
	if (!node_read_frame(walk))
		return builtin || is_doubtful ? RUNTIME_FAILS : RUNTIME_DONE;

	__u64 context = node_slot(walk, NODE_SLOT_CONTEXT);
	__u64 function = node_slot(walk, NODE_SLOT_FUNCTION);
	bool has_function = node_is_pointer(context) && node_is_pointer(function);

	if (builtin && has_function)
		return node_walk_interpreted(walk, builtin);
	/* A builtin that has a frame is the leaf itself. */
	if (builtin) {
		if (!is_doubtful)
			runtime_push(walk, builtin);
		return node_leave_frame(walk);
	}
	if (context == 2ULL * node_layout_of(&walk->layout)->wasm_frame)
		return node_push_nameless(walk) || is_doubtful ? node_leave_frame(walk) :
								 RUNTIME_DONE;

	enum node_code found = walk->stack.pc && (has_function || walk->stack.pc_is_exact) ?
				       node_find_code(walk, address) :
				       NODE_NO_CODE;

	if (found == NODE_JAVASCRIPT)
		return node_walk_compiled(walk, has_function ? function : 0);
	if (found == NODE_OTHER_CODE && walk->stack.pc_is_exact && node_push_pattern(walk))
		return node_leave_frame(walk);
	/* WebAssembly that calls nothing needs no frame. */
	if (found == NODE_NO_CODE && walk->stack.pc_is_exact && has_function &&
	    node_push_nameless(walk))
		return node_leave_frameless(walk, 0, NODE_DOUBTS_PC);
	if (is_doubtful && !has_function)
		return node_leave_frame(walk);
	/*
	 * The native walk knows the rest, or hands back a copy of the builtins that is new to us.
	 */
	if (!is_doubtful && (!has_function || (!is_first && found == NODE_NO_CODE)))
		return RUNTIME_DONE;
	return node_walk_interpreted(walk, 0);
}

/* A hash of a caller's frame: its place, its pc and the slots that say what runs. 0 for others. */
RUNTIME_INLINE __u64 node_frame_key(struct runtime_walk *walk)
{
	if (!walk->now_ns || walk->stack.pc_is_exact || walk->phase != NODE_WALKS ||
	    node_cursors_of(walk)->has_registers || !node_read_frame(walk))
		return 0;

	__u64 key = runtime_standing_key(walk, walk->stack.frame_pointer, walk->stack.pc);

	return hash_mix(key, node_slot(walk, NODE_SLOT_FUNCTION) ^
				     node_slot(walk, NODE_SLOT_CONTEXT) << 16);
}

/* Adds the interpreter's slots to that. Compiled code keeps its variables in them. */
RUNTIME_INLINE __u64 node_interpreted_key(struct runtime_walk *walk, __u64 key)
{
	return key ? hash_mix(key, node_slot(walk, NODE_SLOT_BYTECODE) ^
					   node_slot(walk, NODE_SLOT_OFFSET) << 8) :
		     0;
}

RUNTIME_FUNCTION int node_step(struct runtime_walk *walk)
{
	struct node_memory *memory = walk ? node_memory_of(walk) : 0;

	if (!memory)
		return RUNTIME_FAILS;

	bool is_first = walk->phase == NODE_STARTS;

	if (is_first)
		node_start(walk, memory);

	__u64 key = node_frame_key(walk), frame_pointer = walk->stack.frame_pointer;
	__u64 place = (__u32)frame_pointer / NODE_LEAST_FRAME_BYTES % RUNTIME_STANDING_FRAMES;
	struct runtime_standing_frame *standing = &memory->standing[place];

	if (runtime_push_standing(walk, standing, key))
		return node_go_to_caller(walk);

	__u64 interpreted_key = node_interpreted_key(walk, key);

	if (runtime_push_standing(walk, standing, interpreted_key))
		return node_go_to_caller(walk);
	node_cursors_of(walk)->was_compiled = false;

	__u32 depth = walk->depth;
	enum runtime_step result = node_walk_frame(walk, is_first);

	if (!node_cursors_of(walk)->was_compiled)
		key = interpreted_key;
	if (walk->stack.stack_pointer == frame_pointer + NODE_SLOTS_END)
		runtime_keep_standing(walk, standing, key, depth, 0);
	return result;
}
