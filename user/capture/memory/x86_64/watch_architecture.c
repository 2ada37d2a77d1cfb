#include "capture/memory/watchpoints.h"

/* perf has ax, bx, cx, dx, si, di, bp and sp, then eight that we leave out, then r8 to r15. */
const struct watch_architecture watch_architecture = {
	.trap_mode = SITE_BEFORE,
	.register_mask = 0xff00ff,
	.dwarf_numbers = { 0, 3, 2, 1, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15 },
};
