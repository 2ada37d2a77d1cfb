/* Why a stack was cut short or a sample lost, in words. */
#pragma once

/* Follows "cut short: " or "lost: ". A reason that we do not know is returned as it is. */
const char *reason_meaning(const char *reason);
