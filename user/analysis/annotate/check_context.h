/* What every check works from, and how it gathers evidence and reports a finding. */
#pragma once

#include "analysis/annotate/data_flow.h"
#include "analysis/annotate/hot_code.h"
#include "analysis/common/thresholds.h"
#include "base/figures.h"

struct check_context {
	const struct hot_code *hot;
	const struct instruction *instructions;
	const struct instruction_flow *flows; /* by instruction */
	uint32_t count;			      /* of instructions */
	double total;			      /* of their samples */
	bool has_unfollowed_loops;	      /* with enough samples to hide a finding */
	struct findings *findings;
};

/* The samples of the instructions that show one problem. All zeroes is none. */
struct evidence {
	double share;
	uint32_t hottest; /* the instruction that the finding cites */
	bool has_hottest;
};

/* Adds the share of an instruction. The finding cites the hottest one that `can_be_cited`. */
void evidence_add(const struct check_context *context, struct evidence *evidence, uint32_t index,
		  bool can_be_cited);

/* The text is "SHARE of the samples (threshold N%) " and then the format's. */
void check_report(const struct check_context *context, const char *id, struct evidence evidence,
		  double threshold, const char *remedy, const char *format, ...) PRINTF_LIKE(6);

/* For a check that found nothing: lists it as not evaluated if hot loops were not analysed. */
void check_note_unfollowed_loops(const struct check_context *context, const char *id);

/* The widest vectors that the recording CPU has, in bytes; 0 when that is not known. */
unsigned int check_widest_vectors(const struct check_context *context, bool floating);
