/* Chosen functions, read from their binaries: instructions, samples, names and source. */
#pragma once

#include "base/text_list.h"
#include "binary/code/function_code.h"
#include "profile/listing/function_choice.h"
#include "profile/listing/source_text.h"
#include "profile/naming/naming.h"

#define NO_LINE UINT32_MAX

/* A line of the innermost function. The strings are printable. */
struct source_line {
	char *function;
	char *file;
	uint32_t number;
	char *text; /* NULL when the source cannot be read */
};

struct disassembly {
	const struct chosen_function *function;
	struct error *error; /* when set, nothing below is */

	const char *path;
	struct function_code *code;
	VECTOR(struct source_line) lines;
	text_list notes;
	const struct code_names *names; /* has a place for each instruction */

	/* By instruction. */
	double *samples;
	double *helper_samples; /* the part of them that fell in an atomic helper called there */
	uint32_t *line_of;
	const char **callees; /* the name of what it calls or jumps to, or NULL */
};

struct disassembly_options {
	const struct naming_options *naming;
	struct source_options source;
};

struct opened_binary;

struct disassemblies {
	VECTOR(struct disassembly) list; /* in the order of the functions */

	/* Private. */
	VECTOR(struct opened_binary *) binaries;
};

/* Reads each binary and its debug information once. The arguments must outlive the result. */
struct disassemblies disassemblies_read(const struct profile *profile,
					const struct chosen_functions *chosen,
					const struct disassembly_options *options);
void disassemblies_deinit(struct disassemblies *disassemblies);

/* Innermost first. */
static inline const struct code_frame *disassembly_frames(const struct disassembly *disassembly,
							  uint32_t index, uint32_t *count)
{
	const struct code_place *place = code_names_place(
		disassembly->names, disassembly->code->instructions.items[index].address);

	*count = place->frame_count;
	return *count ? &disassembly->names->frames.items[place->first_frame] : NULL;
}

/* All zeroes for NO_LINE. */
static inline struct source_line disassembly_line(const struct disassembly *disassembly,
						  uint32_t id)
{
	return id == NO_LINE ? (struct source_line){} : disassembly->lines.items[id];
}
