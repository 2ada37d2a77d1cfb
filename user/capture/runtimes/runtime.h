/*
 * A language runtime whose frames we can read. Each has a folder here that recognises its builds
 * and names its code, and a walker in bpf/shared/runtimes. shared/runtime_walk.h has the design.
 */
#pragma once

#include "binary/elf/exports.h"
#include "binary/flow/code_outline.h"
#include "capture/runtimes/code_reader.h"

/* An interpreter: the file that has the runtime's loop. */
struct runtime_build {
	const struct runtime_type *type;
	char version[32];
	const char *problem; /* why its frames cannot be read; else NULL */
	struct runtime_layout layout;
	/* Linked addresses. */
	uint64_t root;
	struct code_range
		loop[2]; /* a function that is called once for each activation, and its cold part */
};

/* Code from `position` on is of that line, or of none if that is 0. */
struct runtime_line {
	uint64_t position;
	uint32_t line;
};

struct runtime_function {
	char *name; /* as it is shown */
	char *path;
	bool position_is_line;
	VECTOR(struct runtime_line) lines; /* sorted */
};

struct runtime_type {
	const char *name;	  /* "Python" */
	const char *mapping_path; /* "[python]", which is also the frame of code that has no name */
	const char *lock_frame;	  /* for RUNTIME_WAITS_FOR_LOCK */
	/* Its loop may call itself, through a helper, and go on with the same activation. */
	bool loop_reenters;
	bool jit_takes_loop_frame; /* the loop jumps to compiled code, and does not call it */
	/* Whenever its loop runs there is a frame, so a walk that found none has missed them. */
	bool loop_has_frames;
	/* Returns false if the file is not this runtime. Fills in all but `type` and the cold part.
	 */
	bool (*recognise)(const struct exports *exports, struct runtime_build *build);
	/* Leaves the name NULL if the code's objects are not what they should be. */
	void (*describe)(struct code_reader *code, struct runtime_function *function);
};

/* NULL for a kind that is none. */
const struct runtime_type *runtime_type_of(uint64_t kind);

/* NULL if the file is no runtime's. The caller frees the result. */
struct runtime_build *runtime_recognise(const struct elf_file *file);

/* Whether a linked address is in the interpreter's loop. */
bool runtime_build_loop_holds(const struct runtime_build *build, uint64_t address);

/* The key of its layout in the map of the sampler that has this seed. */
uint64_t runtime_build_layout_key(const struct runtime_build *build, uint64_t seed);
