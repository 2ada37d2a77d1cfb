/*
 * The offsets that CPython's builds do not publish. tests/workloads/python_offsets.c checks each
 * against its version's headers.
 */
#pragma once

#include "shared/runtimes/python_layout.h"

#define PYTHON_OLDEST 9
#define PYTHON_FIRST_DESCRIBED 13
#define PYTHON_NEWEST 15

#define PYTHON_OBJECTS                                                                        \
	.type = 8, .type_name = 24, .length = 16, .string_state = 32, .string_kind_shift = 2, \
	.bytes_data = 32
#define PYTHON_WITH_FRAME_OBJECTS                                                                 \
	.frame_style = PYTHON_FRAME_OBJECTS, .interpreters = 32, .threads = 8, .gil = 352,        \
	.next_thread = 8, .thread_id = 176, .frame = 24, .previous = 24, .code = 32, .name = 112, \
	.path = 104, .lines = 120, .first_line = 40, .ascii_text = 48

static const struct python_layout python_layouts[PYTHON_FIRST_DESCRIBED] = {
	[9] = { PYTHON_OBJECTS, PYTHON_WITH_FRAME_OBJECTS, .instruction = 104, .index_unit = 1 },
	[10] = { PYTHON_OBJECTS, PYTHON_WITH_FRAME_OBJECTS, .instruction = 96, .index_unit = 2 },
	[11] = { PYTHON_OBJECTS,     .frame_style = PYTHON_ENTRY_FLAGS,
		 .interpreters = 40, .threads = 16,
		 .gil = 360,	     .next_thread = 8,
		 .thread_id = 152,   .frame = 56,
		 .has_cframe = true, .cframe_frame = 8,
		 .previous = 48,     .code = 32,
		 .instruction = 56,  .entry_mark = 68,
		 .name = 128,	     .path = 112,
		 .lines = 136,	     .first_line = 72,
		 .bytecode = 184,    .ascii_text = 48 },
	[12] = { PYTHON_OBJECTS, .frame_style = PYTHON_ENTRY_FRAMES, .interpreters = 40,
		 .threads = 72, .gil = 1040, .next_thread = 8, .thread_id = 136, .frame = 56,
		 .has_cframe = true, .previous = 8, .instruction = 56, .entry_mark = 70,
		 .name = 128, .path = 112, .lines = 136, .first_line = 68, .code_version = 92,
		 .bytecode = 192, .ascii_text = 40 },
};

/*
 * From 3.13, _PyRuntime starts with _Py_DebugOffsets, a struct of 64-bit offsets. These say where
 * in that struct each offset is.
 */
static const struct python_layout python_descriptions[PYTHON_NEWEST + 1] = {
	[13] = { .interpreters = 40,
		 .next_interpreter = 64,
		 .threads = 72,
		 .gil = 120,
		 .next_thread = 168,
		 .thread_id = 192,
		 .frame = 184,
		 .previous = 232,
		 .code = 240,
		 .instruction = 248,
		 .entry_mark = 264,
		 .name = 296,
		 .path = 280,
		 .lines = 304,
		 .first_line = 312,
		 .bytecode = 344,
		 .type = 360,
		 .type_name = 376,
		 .length = 552,
		 .string_state = 544,
		 .ascii_text = 560,
		 .bytes_data = 528 },
	[14] = { .interpreters = 40,
		 .next_interpreter = 64,
		 .threads = 72,
		 .gil = 128,
		 .next_thread = 192,
		 .thread_id = 216,
		 .frame = 208,
		 .previous = 256,
		 .code = 264,
		 .instruction = 272,
		 .entry_mark = 288,
		 .bytecode_index = 304,
		 .name = 336,
		 .path = 320,
		 .lines = 344,
		 .first_line = 352,
		 .bytecode = 384,
		 .bytecode_copies = 392,
		 .type = 408,
		 .type_name = 424,
		 .length = 632,
		 .string_state = 624,
		 .ascii_text = 640,
		 .bytes_data = 608 },
	[15] = { .interpreters = 40,
		 .next_interpreter = 64,
		 .threads = 72,
		 .gil = 128,
		 .next_thread = 192,
		 .thread_id = 240,
		 .frame = 208,
		 .previous = 320,
		 .code = 328,
		 .instruction = 336,
		 .entry_mark = 352,
		 .bytecode_index = 368,
		 .name = 400,
		 .path = 384,
		 .lines = 408,
		 .first_line = 416,
		 .bytecode = 448,
		 .bytecode_copies = 456,
		 .type = 472,
		 .type_name = 488,
		 .length = 728,
		 .string_state = 720,
		 .ascii_text = 736,
		 .bytes_data = 704 },
};

/* co_version, which _Py_DebugOffsets leaves out, is this far after co_firstlineno. */
#define PYTHON_VERSION_AFTER_FIRST_LINE 24
