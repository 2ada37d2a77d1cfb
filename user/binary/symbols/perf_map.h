/* A JIT's perf map: lines of "START SIZE NAME", in hexadecimal, appended as code is made. */
#pragma once

#include "binary/symbols/code_names.h"

/* Only the end of a larger map is read, because later lines override earlier ones. */
#define PERF_MAP_MAX_BYTES (256 << 20)

/*
 * Names each address by the last line that spans it. Malformed lines, and a last one with no
 * newline yet, are passed over. Safe on any bytes; memory does not grow with the file.
 */
struct code_names *perf_map_resolve(int fd, const struct address_list *addresses);
