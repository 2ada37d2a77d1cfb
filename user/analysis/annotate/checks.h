/*
 * The checks that findings.c runs, each named for what it looks for. A check sums the samples of
 * the instructions that show its problem, and adds a finding if they pass its threshold.
 */
#pragma once

#include "analysis/annotate/check_context.h"

void check_scalar_float(const struct check_context *context);
void check_narrow_vectors(const struct check_context *context);
void check_horizontal_reduction(const struct check_context *context);
void check_serial_accumulator(const struct check_context *context);
void check_dependency_chain(const struct check_context *context);
void check_loads(const struct check_context *context);
void check_atomics(const struct check_context *context);
