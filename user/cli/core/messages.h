/* What we tell the user on stderr. Untrusted text may be passed in: it is made printable. */
#pragma once

#include "profile/model/profile.h"

/* One line; the format has no newline. */
void say(const char *format, ...) PRINTF_LIKE(1);
void say_error(const struct error *error);
void say_notes(const struct profile *profile);
