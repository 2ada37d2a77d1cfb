/* Wall-clock times as people type and read them, in nanoseconds since the epoch. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/figures.h"

/*
 * Accepts 2026-12-26, which may go on with T or a space, 03:15[:00[.123]], and Z or an offset such
 * as +01:00. Without either of those it is local time.
 */
bool moment_parse(const char *text, uint64_t *moment_ns);

/*
 * Accepts the same with no date. It is the last such time up to `anchor_ns`, or with `is_after` the
 * first one beyond it.
 */
bool moment_parse_time_of_day(const char *text, uint64_t anchor_ns, bool is_after,
			      uint64_t *moment_ns);

/* Local time, to the second, as in "2026-12-26 04:15:00 CET". */
struct figure moment_text(uint64_t moment_ns);
/* What moment_parse() reads back exactly, as in "2026-12-26T03:15:00Z". */
struct figure moment_exact_text(uint64_t moment_ns);
