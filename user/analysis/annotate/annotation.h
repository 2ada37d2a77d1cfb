/* What the samples say of a disassembled function: its skid, loops, hot lines and findings. */
#pragma once

#include "analysis/annotate/findings.h"
#include "profile/listing/disassembly.h"

enum skid {
	SKID_NONE,    /* the event names the very instruction */
	SKID_ONE,     /* a timer */
	SKID_SEVERAL, /* a hardware event: one instruction is corrected for, but it can be tens */
};

struct line_cost {
	uint32_t line; /* of the disassembly, or NO_LINE */
	double samples;
	double corrected;
};

/*
 * Shares are of `total`. For an inlined function, `total` covers the functions that it was inlined
 * into, while `own`, `lines` and `findings` cover only its own instructions.
 */
struct annotation {
	const struct profile *profile;
	const struct disassembly *disassembly;
	double total;
	double own; /* corrected samples */
	enum skid skid;
	struct loops loops;
	VECTOR(struct line_cost) lines; /* those with samples, hottest first; none without DWARF */
	struct findings findings;

	/* By instruction. */
	double *corrected;
	bool *is_own;
	bool *is_jump_target;
};

/* The disassembly has no error. Both arguments must outlive the result. */
struct annotation *annotation_create(const struct profile *profile,
				     const struct disassembly *disassembly);
void annotation_destroy(struct annotation *annotation);
DEFINE_AUTO(annotation)

/* True if, after skid correction, the instruction has enough samples to have probably stalled. */
bool annotation_is_probable_stall(const struct annotation *annotation, uint32_t index);

/*
 * By instruction, whether it is worth showing: all of a small hot loop, and otherwise what lies
 * near an instruction with `least_share` or a finding. The caller frees the result.
 */
bool *annotation_find_shown(const struct annotation *annotation, double least_share);
