/* Private to findings.c: what the checks share. */
#pragma once

#include "analysis/annotate/data_flow.h"
#include "analysis/annotate/findings.h"
#include "analysis/common/thresholds.h"
#include "base/figures.h"

struct checker {
	const struct hot_code *hot;
	const struct instruction *instructions;
	const struct instruction_flow *flows;
	uint32_t count;
	double total;
	bool has_unfollowed_loops; /* enough of them to hide a finding */
	struct findings *findings;
};

/* The samples of the instructions that show one fault. All zeroes is none. */
struct evidence {
	double share;
	uint32_t leader; /* the hottest of those that can be named */
	bool has_leader;
};

void evidence_add(const struct checker *checker, struct evidence *evidence, uint32_t index,
		  bool can_lead);

/* The text is "SHARE of the samples (threshold N%) " and then the format's. */
void checker_report(const struct checker *checker, const char *id, struct evidence evidence,
		    double threshold, const char *remedy, const char *format, ...) PRINTF_LIKE(6);

/* For a check that found nothing: says so if it could not see enough of the data flow. */
void checker_admit_gaps(const struct checker *checker, const char *id);

/* The widest vectors that the recording CPU has, in bytes; 0 when that is not known. */
unsigned int checker_widest_vectors(const struct checker *checker, bool floating);

void check_scalar_float(const struct checker *checker);
void check_narrow_vectors(const struct checker *checker);
void check_horizontal_reduction(const struct checker *checker);
void check_serial_accumulator(const struct checker *checker);
void check_dependency_chain(const struct checker *checker);
void check_loads(const struct checker *checker);
void check_atomics(const struct checker *checker);
